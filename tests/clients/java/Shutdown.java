import java.util.concurrent.CompletableFuture;

/** Notices SIGTERM, and keeps the JVM from exiting until it is closed. */
final class Shutdown implements AutoCloseable {
  private final CompletableFuture<Void> closed = new CompletableFuture<>();
  private volatile boolean requested;

  Shutdown() {
    Runnable request =
        () -> {
          requested = true;
          closed.join();
        };
    Runtime.getRuntime().addShutdownHook(new Thread(request));
  }

  boolean isRequested() {
    return requested;
  }

  @Override
  public void close() {
    closed.complete(null);
  }
}
