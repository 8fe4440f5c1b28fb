import java.time.Duration;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Materialized;

/**
 * A Kafka Streams application that counts a topic's values exactly once, and writes and prints
 * every count on the way. The arguments are the broker, the input, the output and a state folder.
 */
final class WordCount {
  /** Slows the counting, so that a test can kill the broker in the middle of it. */
  private static final Duration PAUSE = Duration.ofMillis(5);

  private WordCount() {}

  public static void main(String[] args) {
    var builder = new StreamsBuilder();
    builder.<String, String>stream(args[1])
        .groupBy((key, word) -> word)
        .count(Materialized.as("counts"))
        .toStream()
        .peek(WordCount::report)
        .mapValues(count -> Long.toString(count))
        .to(args[2]);
    var settings =
        Map.of(
            "bootstrap.servers", args[0],
            "application.id", "count-" + args[1],
            "state.dir", args[3],
            "processing.guarantee", "exactly_once_v2",
            "statestore.cache.max.bytes", 0,
            "default.key.serde", Serdes.StringSerde.class,
            "default.value.serde", Serdes.StringSerde.class);
    var streams = new KafkaStreams(builder.build(), new StreamsConfig(settings));
    Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
    streams.start();
  }

  private static void report(String word, long count) {
    System.out.println(word + " " + count);
    LockSupport.parkNanos(PAUSE.toNanos());
  }
}
