import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Consumes in a group until SIGTERM, commits what it reads, and prints events for
 * drivers/member.py. The arguments are a topic or a ^regex, then KEY=VALUE settings.
 */
final class GroupMember {
  private static final ObjectMapper JSON = new ObjectMapper();

  private GroupMember() {}

  public static void main(String[] args) throws JsonProcessingException {
    var settings = new HashMap<String, Object>();
    settings.put("auto.offset.reset", "earliest");
    settings.put("enable.auto.commit", false);
    for (String setting : List.of(args).subList(1, args.length)) {
      String[] parts = setting.split("=", 2);
      settings.put(parts[0], parts[1]);
    }
    var bytes = new ByteArrayDeserializer();
    try (var shutdown = new Shutdown();
        var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
      if (args[0].startsWith("^")) {
        consumer.subscribe(new SubscriptionPattern(args[0]));
      } else {
        consumer.subscribe(List.of(args[0]));
      }
      consume(consumer, shutdown);
    }
  }

  private static void consume(Consumer<byte[], byte[]> consumer, Shutdown shutdown)
      throws JsonProcessingException {
    List<Object> reported = List.of();
    boolean uncommitted = false;
    while (!shutdown.isRequested()) {
      for (var record : consumer.poll(Duration.ofMillis(100))) {
        print("read", List.of(record.partition(), record.offset()));
        uncommitted = true;
      }
      uncommitted = uncommitted && !commit(consumer);
      var group = consumer.groupMetadata();
      var owned = consumer.assignment().stream().map(TopicPartition::partition).sorted().toList();
      List<Object> membership = List.of(group.memberId(), group.generationId(), owned);
      if (!membership.equals(reported)) {
        print("membership", membership);
        reported = membership;
      }
    }
  }

  /** Returns false if a rebalance has to finish first. */
  private static boolean commit(Consumer<?, ?> consumer) {
    try {
      consumer.commitSync();
      return true;
    } catch (RebalanceInProgressException | CommitFailedException rebalancing) {
      return false;
    }
  }

  private static void print(String kind, Object event) throws JsonProcessingException {
    System.out.println(JSON.writeValueAsString(Map.of(kind, event)));
  }
}
