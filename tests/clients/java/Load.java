import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Produces until SIGTERM. drivers/load.py describes its argument, records and output. */
final class Load {
  record Plan(
      List<String> seeds,
      String topic,
      String name,
      int partitions,
      List<Integer> sizes,
      int intervalMs,
      int timeoutMs) {}

  private Load() {}

  public static void main(String[] args) throws JsonProcessingException, InterruptedException {
    Plan plan = new ObjectMapper().readValue(args[0], Plan.class);
    Map<String, Object> settings =
        Map.of(
            "bootstrap.servers", plan.seeds(),
            "request.timeout.ms", plan.timeoutMs(),
            "max.block.ms", 120_000);
    var text = new StringSerializer();
    try (var shutdown = new Shutdown();
        var producer = new KafkaProducer<>(settings, text, text)) {
      for (int round = 0; !shutdown.isRequested(); round++) {
        send(producer, plan, round);
        Thread.sleep(plan.intervalMs());
      }
    }
  }

  private static void send(Producer<String, String> producer, Plan plan, int round) {
    String key = plan.name() + "-" + round;
    String value = key.repeat(plan.sizes().get(round % plan.sizes().size()) / key.length());
    for (int partition = 0; partition < plan.partitions(); partition++) {
      long sentMs = System.currentTimeMillis();
      producer.send(
          new ProducerRecord<>(plan.topic(), partition, key, value),
          (at, error) -> {
            if (error != null) {
              error.printStackTrace();
              Runtime.getRuntime().halt(1);
            }
            long nowMs = System.currentTimeMillis();
            System.out.println(
                "%d %d %d %d %d".formatted(at.partition(), at.offset(), round, sentMs, nowMs));
          });
    }
  }
}
