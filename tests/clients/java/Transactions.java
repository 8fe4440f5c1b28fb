import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.TransactionState;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Runs steps with a transactional producer. It is never closed, so a transaction that the steps
 * leave open stays open, as after a crash.
 *
 * <ul>
 *   <li>{@code begin}, {@code commit}, {@code abort}
 *   <li>{@code send PARTITION VALUE} waits for the acknowledgement.
 *   <li>{@code offset GROUP OFFSET} adds the group's offset in partition 0 to the transaction.
 *   <li>{@code rival} starts another producer with the same transactional id.
 *   <li>{@code expire} waits until the broker has aborted the transaction.
 *   <li>{@code await PATH} waits until the file exists.
 * </ul>
 */
final class Transactions {
  private final Map<String, Object> defaults;
  private final Driver.Request request;
  private final Producer<String, String> producer;

  private Transactions(Map<String, Object> defaults, Driver.Request request) {
    this.defaults = defaults;
    this.request = request;
    this.producer = startProducer();
  }

  /** Returns the failure of the first step that fails, or none. */
  static List<Driver.Failure> run(Map<String, Object> defaults, Driver.Request request)
      throws ExecutionException, InterruptedException {
    var transactions = new Transactions(defaults, request);
    try {
      for (String step : request.steps()) {
        transactions.take(step.split(" "));
      }
      return List.of();
    } catch (KafkaException error) {
      return List.of(Driver.Failure.of(error));
    }
  }

  private void take(String[] step) throws ExecutionException, InterruptedException {
    switch (step[0]) {
      case "begin" -> producer.beginTransaction();
      case "commit" -> producer.commitTransaction();
      case "abort" -> producer.abortTransaction();
      case "send" -> send(Integer.parseInt(step[1]), step[2]);
      case "offset" -> sendOffset(step[1], Long.parseLong(step[2]));
      case "rival" -> startProducer().close();
      case "expire" -> awaitAbort();
      case "await" -> awaitFile(Path.of(step[1]));
      default -> throw new IllegalArgumentException("unknown step " + step[0]);
    }
  }

  private Producer<String, String> startProducer() {
    var settings = new HashMap<>(defaults);
    settings.put("transactional.id", request.topic());
    settings.put("transaction.timeout.ms", request.timeoutMs());
    var started = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    started.initTransactions();
    return started;
  }

  private void send(int partition, String value) throws ExecutionException, InterruptedException {
    producer.send(new ProducerRecord<>(request.topic(), partition, null, value)).get();
  }

  private void sendOffset(String group, long offset) {
    var settings = new HashMap<>(defaults);
    settings.put("group.id", group);
    var text = new StringDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, text, text)) {
      var offsets = Map.of(new TopicPartition(request.topic(), 0), new OffsetAndMetadata(offset));
      producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
    }
  }

  private static void awaitFile(Path file) throws InterruptedException {
    while (!Files.exists(file)) {
      Thread.sleep(20);
    }
  }

  /** The caller's limit on this program's run is the deadline. */
  private void awaitAbort() throws ExecutionException, InterruptedException {
    String id = request.topic();
    try (Admin admin = Admin.create(defaults)) {
      while (admin.describeTransactions(List.of(id)).description(id).get().state()
          != TransactionState.COMPLETE_ABORT) {
        Thread.sleep(100);
      }
    }
  }
}
