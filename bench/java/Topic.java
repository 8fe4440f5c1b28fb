import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;

/** A topic of the broker under test. */
record Topic(String bootstrap, String name, int partitionCount) {
  /** A client's default settings, but for the broker's address and {@code overrides}. */
  Map<String, Object> settings(Map<String, Object> overrides) {
    var settings = new HashMap<>(overrides);
    settings.put("bootstrap.servers", bootstrap);
    return settings;
  }

  List<TopicPartition> partitions() {
    return IntStream.range(0, partitionCount).mapToObj(n -> new TopicPartition(name, n)).toList();
  }

  /** Creates the topic and waits until every partition answers. */
  void create(Map<String, String> configs) throws ExecutionException, InterruptedException {
    try (Admin admin = Admin.create(settings(Map.of()))) {
      var wanted = new NewTopic(name, partitionCount, (short) 1).configs(configs);
      admin.createTopics(List.of(wanted)).all().get();
    }
    new Reader(this, Map.of()).close();
  }

  /** Sets {@code configs}, and leaves the others as they are. */
  void configure(Map<String, String> configs) throws ExecutionException, InterruptedException {
    var changes = new ArrayList<AlterConfigOp>();
    configs.forEach(
        (key, value) ->
            changes.add(new AlterConfigOp(new ConfigEntry(key, value), AlterConfigOp.OpType.SET)));
    var resource = new ConfigResource(ConfigResource.Type.TOPIC, name);
    try (Admin admin = Admin.create(settings(Map.of()))) {
      admin.incrementalAlterConfigs(Map.of(resource, changes)).all().get();
    }
  }

  void delete() throws ExecutionException, InterruptedException {
    try (Admin admin = Admin.create(settings(Map.of()))) {
      admin.deleteTopics(List.of(name)).all().get();
    }
  }
}
