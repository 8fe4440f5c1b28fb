import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** A consumer of a whole topic from its start, which tallies what it reads. */
final class Reader implements AutoCloseable {
  private static final Duration PATIENCE = Duration.ofSeconds(60);

  final Tally read = new Tally();

  private final String topic;
  private final KafkaConsumer<byte[], byte[]> consumer;
  private final Map<TopicPartition, Long> ends;

  Reader(Topic topic, Map<String, Object> overrides) {
    this.topic = topic.name();
    var bytes = new ByteArrayDeserializer();
    var settings = topic.settings(overrides);
    // Otherwise a broker that has yet to learn of a new topic is asked to create it.
    settings.put("allow.auto.create.topics", false);
    consumer = new KafkaConsumer<>(settings, bytes, bytes);
    var partitions = topic.partitions();
    consumer.assign(partitions);
    partitions.forEach(partition -> consumer.seek(partition, 0));
    ends = consumer.endOffsets(partitions);
  }

  /** The HOST:PORT of each broker to which this client is sent for some partition. */
  List<String> leaders() {
    return consumer.partitionsFor(topic).stream()
        .map(partition -> partition.leader().host() + ":" + partition.leader().port())
        .distinct()
        .toList();
  }

  /** Reads until {@code count} records have come, showing each value to {@code observer}. */
  void readUntil(long count, Consumer<byte[]> observer) {
    while (read.count < count) {
      poll(observer);
    }
  }

  /** Reads all that the topic held when this reader opened it, across any gaps in its offsets. */
  void readToEnd() {
    var unfinished = new HashMap<>(ends);
    unfinished.values().removeIf(end -> end == 0);
    while (!unfinished.isEmpty()) {
      for (var next : poll(value -> {}).nextOffsets().entrySet()) {
        if (next.getValue().offset() >= ends.get(next.getKey())) {
          unfinished.remove(next.getKey());
        }
      }
    }
  }

  private ConsumerRecords<byte[], byte[]> poll(Consumer<byte[]> observer) {
    var records = consumer.poll(PATIENCE);
    if (records.nextOffsets().isEmpty()) {
      throw new IllegalStateException("nothing more came after " + read);
    }
    for (var record : records) {
      read.add(record.key(), record.value());
      observer.accept(record.value());
    }
    return records;
  }

  @Override
  public void close() {
    // A graceful close waits out the fetch that is parked at the end of the topic.
    consumer.close(CloseOptions.timeout(Duration.ZERO));
  }
}
