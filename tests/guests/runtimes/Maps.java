import java.util.Arrays;
import java.util.HashMap;

/** Threads that run long enough to be compiled, and a child process. */
public class Maps {
    public static void main(String[] arguments) throws Exception {
        int[] sizes = new int[4];
        Thread[] threads = new Thread[sizes.length];
        for (int i = 0; i < threads.length; i++) {
            int own = i;
            threads[i] = new Thread(() -> {
                HashMap<Integer, String> map = new HashMap<>();
                for (int key = 0; key < 20000; key += own + 1)
                    map.put(key, "value " + key);
                sizes[own] = map.size();
            });
            threads[i].start();
        }
        for (Thread thread : threads)
            thread.join();
        System.out.println(Arrays.toString(sizes));
        System.exit(new ProcessBuilder("sh", "-c", "exit 7").start().waitFor());
    }
}
