import org.apache.kafka.connect.cli.ConnectDistributed;
import org.eclipse.jetty.util.component.ContainerLifeCycle;
import org.eclipse.jetty.util.thread.ShutdownThread;

/**
 * What connect-distributed.sh runs, less Jetty's shutdown hook. Connect's own hook stops Jetty too,
 * and when the two race the worker can hang.
 */
public final class ConnectWorker {
  public static void main(String[] args) {
    // Jetty adds its hook with the first thing that it is to stop, and not again.
    ShutdownThread.register(new ContainerLifeCycle());
    if (!Runtime.getRuntime().removeShutdownHook(ShutdownThread.getInstance())) {
      throw new IllegalStateException("Jetty had no shutdown hook to remove");
    }
    ConnectDistributed.main(args);
  }
}
