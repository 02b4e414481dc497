function leaf(n) { let s = 0; for (let i = 0; i < n; i++) s = (s * 31 + i) | 0; return s; }
function inner(n) { return leaf(n) + 1; }
function middle(n) { return inner(n) + 1; }
function outer(n) { return middle(n) + 1; }
let sum = 0;
for (let i = 0; i < 30000; i++) sum += outer(10000);
console.log(sum);
