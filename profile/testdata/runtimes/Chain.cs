using System.Runtime.CompilerServices;
static class Chain {
  [MethodImpl(MethodImplOptions.NoInlining)] static long Leaf(int n) { long s = 1; for (int i = 0; i < n; i++) s = s * 3 + i; return s; }
  [MethodImpl(MethodImplOptions.NoInlining)] static long Middle(int n) => Leaf(n) + 1;
  [MethodImpl(MethodImplOptions.NoInlining)] static long Outer(int n) => Middle(n) + 1;
  static void Main() { long s = 0; for (int i = 0; i < 6000; i++) s += Outer(100000); System.Console.WriteLine(s); }
}
