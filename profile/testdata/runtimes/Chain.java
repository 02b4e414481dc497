public class Chain {
    static int leaf(int n) { int s = 0; for (int i = 0; i < n; i++) s = s * 31 + i; return s; }
    static int inner(int n) { return leaf(n) + 1; }
    static int middle(int n) { return inner(n) + 1; }
    static int outer(int n) { return middle(n) + 1; }

    public static void main(String[] args) {
        long sum = 0;
        for (int i = 0; i < 100000; i++) sum += outer(5000);
        System.out.println(sum);
    }
}
