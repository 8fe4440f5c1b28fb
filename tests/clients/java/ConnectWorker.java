import org.apache.kafka.connect.cli.ConnectDistributed;
import org.eclipse.jetty.util.thread.ShutdownThread;

/**
 * What connect-distributed.sh runs, less Jetty's shutdown hook. Connect's own hook stops Jetty too,
 * and when the two race the worker can hang.
 */
public final class ConnectWorker {
  public static void main(String[] args) {
    // Jetty adds its hook only once.
    ShutdownThread.register();
    Runtime.getRuntime().removeShutdownHook(ShutdownThread.getInstance());
    ConnectDistributed.main(args);
  }
}
