<?php
function leaf(int $n): int {
    $s = 0;
    for ($i = 0; $i < $n; $i++) {
        $s = ($s * 3 + $i) % 1000003;
    }
    return $s;
}
for ($k = 0; $k < 150; $k++) {
    leaf(200000);
}
