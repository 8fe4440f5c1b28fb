import java.time.Duration;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** A consumer of a whole topic from its start, which tallies what it reads. */
final class Reader implements AutoCloseable {
  private static final Duration PATIENCE = Duration.ofSeconds(60);

  final Tally read = new Tally();

  /** How many records the topic held when this reader opened it. */
  final long stored;

  private final KafkaConsumer<byte[], byte[]> consumer;

  Reader(Topic topic) {
    var bytes = new ByteArrayDeserializer();
    // Otherwise a broker that has yet to learn of a new topic is asked to create it.
    var settings = topic.settings(Map.of("allow.auto.create.topics", false));
    consumer = new KafkaConsumer<>(settings, bytes, bytes);
    var partitions = topic.partitions();
    consumer.assign(partitions);
    partitions.forEach(partition -> consumer.seek(partition, 0));
    stored = consumer.endOffsets(partitions).values().stream().mapToLong(end -> end).sum();
  }

  /** Reads until {@code count} records have come, showing each value to {@code observer}. */
  void readUntil(long count, Consumer<byte[]> observer) {
    while (read.count < count) {
      var records = consumer.poll(PATIENCE);
      if (records.isEmpty()) {
        throw new IllegalStateException("only " + read.count + " of " + count + " records came");
      }
      for (var record : records) {
        read.add(record.value());
        observer.accept(record.value());
      }
    }
  }

  @Override
  public void close() {
    // A graceful close waits out the fetch that is parked at the end of the topic.
    consumer.close(CloseOptions.timeout(Duration.ZERO));
  }
}
