import java.security.MessageDigest;

public class Hash {
    public static void main(String[] args) throws Exception {
        byte[] data = new byte[10000];
        long sum = 0;
        for (int i = 0; i < 30000; i++) sum += Chain.outer(10000) + MessageDigest.getInstance("SHA-512").digest(data)[0];
        System.out.println(sum);
    }
}
