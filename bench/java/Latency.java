import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;

/**
 * Latency at a fixed offered rate. It counts from when a record was due to be sent, so a stall is
 * charged to every record that it held up.
 */
final class Latency {
  /** Records due in this first stretch wait for connections to open, and are left out. */
  private static final double LEAD_IN_SECONDS = 0.5;

  private final Payloads payloads;
  private final int rate;
  private final int leadIn;
  private final int count;
  private final long start = System.nanoTime();

  private Latency(LoadGenerator.Request request) {
    payloads = Payloads.ofSize(request.recordBytes());
    rate = request.rate();
    leadIn = (int) (rate * LEAD_IN_SECONDS);
    count = leadIn + (int) Math.ceil(rate * request.seconds());
  }

  static LoadGenerator.Outcome measure(Topic topic, LoadGenerator.Request request) {
    try (var reader = new Reader(topic);
        var writer = new Writer(topic, Map.of("linger.ms", 0))) {
      return new Latency(request).run(writer, reader);
    }
  }

  private LoadGenerator.Outcome run(Writer writer, Reader reader) {
    long[] acknowledged = new long[count];
    long[] delivered = new long[count];
    var following =
        CompletableFuture.runAsync(
            () -> reader.readUntil(count, v -> stamp(delivered, (int) Payloads.sequenceOf(v))));
    for (int i = 0; i < count; i++) {
      int sequence = i;
      for (long late = lateness(i); late < 0; late = lateness(i)) {
        LockSupport.parkNanos(-late);
      }
      writer.sendNext(payloads, () -> stamp(acknowledged, sequence));
    }
    writer.flush();
    following.join();
    reader.read.require(writer.sent);
    var latencies = new HashMap<>(percentiles("ack", acknowledged));
    latencies.putAll(percentiles("end_to_end", delivered));
    return LoadGenerator.Outcome.since(start, count, writer.sent, latencies);
  }

  /** The nanoseconds since record {@code sequence} was due. */
  private long lateness(int sequence) {
    return System.nanoTime() - start - sequence * 1_000_000_000L / rate;
  }

  private void stamp(long[] nanos, int sequence) {
    nanos[sequence] = lateness(sequence);
  }

  private Map<String, Double> percentiles(String name, long[] nanos) {
    long[] sorted = Arrays.stream(nanos).skip(leadIn).sorted().toArray();
    return Map.of(
        name + "_p50_ms", sorted[sorted.length / 2] / 1e6,
        name + "_p99_ms", sorted[(int) (sorted.length * 0.99)] / 1e6);
  }
}
