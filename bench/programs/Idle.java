// Running this from source loads javac, and -Xcomp then sends thousands of its
// methods through the JVM's optimizing compiler. That is the workload.
public class Idle {
    public static void main(String[] args) {}
}
