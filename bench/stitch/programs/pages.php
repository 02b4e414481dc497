<?php
// Work for PHP: callbacks, patterns and serializers, which re-enter the interpreter from C.
declare(strict_types=1);

/** @return array<mixed> */
function tree(int $depth): array
{
    return $depth === 0 ? ['text' => md5((string) mt_rand())] : array_map(fn (int $i): array => tree($depth - 1), range(0, 2));
}

for ($end = microtime(true) + 2; microtime(true) < $end;) {
    $json = (string) json_encode(tree(7));
    $words = explode('"', (string) preg_replace_callback('/[0-9]+/', fn (array $m): string => strrev($m[0]), $json));
    usort($words, fn (string $a, string $b): int => strcmp($a, $b));
    unserialize(serialize(json_decode($json, true)));
}
