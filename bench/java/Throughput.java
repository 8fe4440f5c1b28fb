import java.util.Map;

/** Writing and reading as fast as the client can. */
final class Throughput {
  private static final int RECORDS_PER_CLOCK_READ = 64;

  private Throughput() {}

  /** Sends for the requested time or count. The clock stops at the last acknowledgement. */
  static LoadGenerator.Outcome produce(Topic topic, LoadGenerator.Request request) {
    var payloads = Payloads.ofSize(request.recordBytes());
    try (var writer = new Writer(topic, request.producer())) {
      long start = System.nanoTime();
      do {
        for (int i = 0; i < RECORDS_PER_CLOCK_READ; i++) {
          writer.send(null, null, payloads.get(writer.sent.count), () -> {});
        }
      } while (writer.sent.count < request.records()
          || System.nanoTime() - start < request.nanos());
      writer.flush();
      return LoadGenerator.Outcome.since(start, writer.sent.count, writer.sent, Map.of());
    }
  }

  /** Reads and checks the whole topic, again and again until the requested time is up. */
  static LoadGenerator.Outcome replay(Topic topic, LoadGenerator.Request request) {
    long start = System.nanoTime();
    long records = 0;
    do {
      try (var reader = new Reader(topic, request.consumer())) {
        reader.readToEnd();
        reader.read.require(request.expected());
        records += reader.read.count;
      }
    } while (System.nanoTime() - start < request.nanos());
    return LoadGenerator.Outcome.since(start, records, request.expected(), Map.of());
  }
}
