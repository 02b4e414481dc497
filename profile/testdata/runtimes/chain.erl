-module(chain).
-export([main/0]).

leaf(0, S) -> S;
leaf(N, S) -> leaf(N - 1, (S * 3 + N) rem 1000003).
middle(N) -> leaf(N, 1) + 1.
outer(N) -> middle(N) + 1.
main() -> outer(30000000), halt().
