import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Producing and consuming. */
final class Records {
  record Header(String key, byte[] value) {}

  record Row(
      int partition, long offset, Long timestamp, byte[] key, byte[] value, List<Header> headers) {
    static Row of(ConsumerRecord<byte[], byte[]> read) {
      var headers =
          Arrays.stream(read.headers().toArray()).map(h -> new Header(h.key(), h.value())).toList();
      return new Row(
          read.partition(), read.offset(), read.timestamp(), read.key(), read.value(), headers);
    }

    ProducerRecord<byte[], byte[]> toRecord(String topic) {
      var record = new ProducerRecord<>(topic, partition, timestamp, key, value);
      headers.forEach(header -> record.headers().add(header.key(), header.value()));
      return record;
    }
  }

  private Records() {}

  /** Sends the request's records and returns a failure for each one that was refused. */
  static List<Driver.Failure> produce(Map<String, Object> defaults, Driver.Request request)
      throws InterruptedException {
    var settings = new HashMap<>(defaults);
    if (request.codec() != null) {
      settings.put("compression.type", request.codec());
    }
    if (request.oneBatch()) {
      settings.put("linger.ms", 30_000);
    }
    var bytes = new ByteArraySerializer();
    try (var producer = new KafkaProducer<>(settings, bytes, bytes)) {
      var sends =
          request.records().stream().map(r -> producer.send(r.toRecord(request.topic()))).toList();
      producer.flush();
      var failures = new ArrayList<Driver.Failure>();
      for (var send : sends) {
        try {
          send.get();
        } catch (ExecutionException error) {
          failures.add(Driver.Failure.of(error));
        }
      }
      return failures;
    }
  }

  /** Reads until the consumer's position is at the end of every partition. */
  static List<Row> consume(Map<String, Object> defaults, Driver.Request request) {
    String topic = request.topic();
    var settings = new HashMap<>(defaults);
    if (request.configs() != null) {
      settings.putAll(request.configs());
    }
    var bytes = new ByteArrayDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
      var partitions =
          consumer.partitionsFor(topic).stream()
              .map(info -> new TopicPartition(topic, info.partition()))
              .toList();
      consumer.assign(partitions);
      consumer.seekToBeginning(partitions);
      var ends = consumer.endOffsets(partitions);
      var rows = new ArrayList<Row>();
      while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
        consumer.poll(Duration.ofMillis(100)).forEach(read -> rows.add(Row.of(read)));
      }
      return rows;
    }
  }
}
