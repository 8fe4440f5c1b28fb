import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;

/** The operations that go through the admin client. */
final class Topics {
  record Config(String name, String value, String source) {}

  private Topics() {}

  static Object administer(Map<String, Object> settings, Driver.Request request)
      throws ExecutionException, InterruptedException {
    String topic = request.topic();
    try (Admin admin = Admin.create(settings)) {
      return switch (request.operation()) {
        case "createTopic" -> {
          var wanted = new NewTopic(topic, Optional.of(request.partitions()), Optional.empty());
          yield admin.createTopics(List.of(wanted.configs(request.configs()))).all().get();
        }
        case "deleteTopic" -> admin.deleteTopics(List.of(topic)).all().get();
        case "describeConfigs" -> {
          var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
          var described = admin.describeConfigs(List.of(resource)).all().get();
          yield described.get(resource).entries().stream()
              .map(entry -> new Config(entry.name(), entry.value(), entry.source().name()))
              .toList();
        }
        case "listOffset" -> {
          var partition = new TopicPartition(topic, 0);
          var query = Map.of(partition, spec(request.timestamp()));
          yield admin.listOffsets(query).partitionResult(partition).get().offset();
        }
        case "committedOffsets" -> {
          var listed = admin.listConsumerGroupOffsets(request.group());
          yield listed.partitionsToOffsetAndMetadata().get().entrySet().stream()
              .filter(entry -> entry.getKey().topic().equals(topic))
              .collect(Collectors.toMap(e -> e.getKey().partition(), e -> e.getValue().offset()));
        }
        default -> throw new IllegalArgumentException("unknown operation " + request.operation());
      };
    }
  }

  private static OffsetSpec spec(long timestamp) {
    var special =
        Map.of(
            -1L, OffsetSpec.latest(), -2L, OffsetSpec.earliest(), -3L, OffsetSpec.maxTimestamp());
    return special.getOrDefault(timestamp, OffsetSpec.forTimestamp(timestamp));
  }
}
