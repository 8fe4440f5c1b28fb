import java.util.Map;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** A producer that tallies what it sends. */
final class Writer implements AutoCloseable {
  final Tally sent = new Tally();

  private final String topic;
  private final KafkaProducer<byte[], byte[]> producer;
  private volatile Exception failure;

  Writer(Topic topic, Map<String, Object> overrides) {
    this.topic = topic.name();
    var bytes = new ByteArraySerializer();
    producer = new KafkaProducer<>(topic.settings(overrides), bytes, bytes);
    // Connects now, before any clock starts.
    producer.partitionsFor(topic.name());
  }

  /** Sends a record, and runs {@code acknowledged} when the broker has it. */
  void send(Integer partition, byte[] key, byte[] value, Runnable acknowledged) {
    sent.add(key, value);
    Callback callback =
        (metadata, error) -> {
          if (error == null) {
            acknowledged.run();
          } else {
            failure = error;
          }
        };
    producer.send(new ProducerRecord<>(topic, partition, key, value), callback);
  }

  /** Waits for every acknowledgement, and throws if any record failed. */
  void flush() {
    producer.flush();
    if (failure != null) {
      throw new IllegalStateException("a record was not acknowledged", failure);
    }
  }

  @Override
  public void close() {
    producer.close();
  }
}
