import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntFunction;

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
  private final long start;

  private Latency(LoadGenerator.Request request) {
    payloads = Payloads.ofSize(request.recordBytes());
    rate = request.rate();
    leadIn = (int) (rate * LEAD_IN_SECONDS);
    count = leadIn + (int) Math.ceil(rate * request.seconds());
    start = System.nanoTime();
  }

  /** Sends with linger.ms=0 while a consumer follows, and times both. */
  static LoadGenerator.Outcome measure(Topic topic, LoadGenerator.Request request) {
    var producer = new HashMap<>(request.producer());
    producer.put("linger.ms", 0);
    try (var reader = new Reader(topic, request.consumer());
        var writer = new Writer(topic, producer)) {
      return new Latency(request).follow(writer, reader);
    }
  }

  /** Sends to each partition in turn, with no consumer, and times the acknowledgements. */
  static LoadGenerator.Outcome spread(Topic topic, LoadGenerator.Request request) {
    try (var writer = new Writer(topic, request.producer())) {
      var run = new Latency(request);
      var latencies = run.send(writer, sequence -> sequence % topic.partitionCount());
      return LoadGenerator.Outcome.since(run.start, run.count, writer.sent, latencies);
    }
  }

  private LoadGenerator.Outcome follow(Writer writer, Reader reader) {
    long[] delivered = new long[count];
    var following =
        CompletableFuture.runAsync(
            () -> reader.readUntil(count, v -> stamp(delivered, (int) Payloads.sequenceOf(v))));
    var latencies = new HashMap<>(send(writer, sequence -> null));
    following.join();
    reader.read.require(writer.sent);
    latencies.putAll(percentiles("end_to_end", delivered));
    return LoadGenerator.Outcome.since(start, count, writer.sent, latencies);
  }

  /** Sends each record when it is due. A null partition leaves the choice to the client. */
  private Map<String, Double> send(Writer writer, IntFunction<Integer> partitionOf) {
    long[] acknowledged = new long[count];
    for (int i = 0; i < count; i++) {
      int sequence = i;
      for (long late = lateness(i); late < 0; late = lateness(i)) {
        LockSupport.parkNanos(-late);
      }
      writer.send(partitionOf.apply(i), null, payloads.get(i), () -> stamp(acknowledged, sequence));
    }
    writer.flush();
    return percentiles("ack", acknowledged);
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
