import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;

/** Answers JSON requests, one a line, with load on the broker that each names. */
final class LoadGenerator {
  /** An operation's arguments. Those that it does not use are zero, empty or null. */
  record Request(
      String operation,
      String bootstrap,
      String topic,
      int partitions,
      int recordBytes,
      Map<String, String> configs,
      Map<String, Object> producer,
      Map<String, Object> consumer,
      List<String> command,
      double seconds,
      long records,
      int rate,
      Tally expected) {
    Request {
      producer = producer == null ? Map.of() : producer;
      consumer = consumer == null ? Map.of() : consumer;
    }

    long nanos() {
      return (long) (seconds * 1e9);
    }
  }

  /** How many records an operation moved in how long, what the topic holds, and any latencies. */
  record Outcome(long records, double seconds, Tally tally, Map<String, Double> latencies) {
    static Outcome since(long start, long records, Tally tally, Map<String, Double> latencies) {
      return new Outcome(records, (System.nanoTime() - start) / 1e9, tally, latencies);
    }
  }

  private LoadGenerator() {}

  public static void main(String[] args) {
    try {
      serve();
    } catch (Throwable error) {
      error.printStackTrace();
      // A consumer's thread may still be running, and would keep the JVM alive.
      System.exit(1);
    }
  }

  private static void serve() throws Exception {
    var json = new ObjectMapper();
    var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = requests.readLine(); line != null; line = requests.readLine()) {
      Request request = json.readValue(line, Request.class);
      var topic = new Topic(request.bootstrap(), request.topic(), request.partitions());
      System.out.println(json.writeValueAsString(perform(topic, request)));
    }
  }

  private static Object perform(Topic topic, Request request) throws Exception {
    return switch (request.operation()) {
      case "create" -> {
        Payloads.ofSize(request.recordBytes());
        topic.create(request.configs());
        yield null;
      }
      case "configure" -> {
        topic.configure(request.configs());
        yield null;
      }
      case "delete" -> {
        topic.delete();
        yield null;
      }
      case "produce" -> Throughput.produce(topic, request);
      case "replay" -> Throughput.replay(topic, request);
      case "latency" -> Latency.measure(topic, request);
      case "spread" -> Latency.spread(topic, request);
      case "pipe" -> Pipe.produce(request);
      case "leaders" -> {
        try (var reader = new Reader(topic, request.consumer())) {
          yield reader.leaders();
        }
      }
      case "writeKeysTwice" -> Keys.writeTwice(topic, Math.toIntExact(request.records()));
      default -> throw new IllegalArgumentException("unknown operation " + request.operation());
    };
  }
}
