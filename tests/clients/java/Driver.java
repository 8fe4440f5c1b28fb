import com.fasterxml.jackson.databind.ObjectMapper;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.common.errors.ApiException;
import org.apache.kafka.common.protocol.Errors;

/** Runs one request with Kafka's Java client. drivers/program.py describes the exchange. */
final class Driver {
  record Request(
      String operation,
      String topic,
      List<Records.Row> records,
      String codec,
      boolean oneBatch,
      long timestamp,
      int partitions,
      Map<String, String> configs,
      String group,
      List<String> steps,
      int timeoutMs) {}

  record Failure(String code, String message) {
    static Failure of(Exception error) {
      Throwable cause = error;
      while (!(cause instanceof ApiException) && cause.getCause() != null) {
        cause = cause.getCause();
      }
      return new Failure(Errors.forException(cause).name(), cause.getMessage());
    }
  }

  private Driver() {}

  public static void main(String[] args) throws Exception {
    var json = new ObjectMapper();
    Request request = json.readValue(System.in, Request.class);
    json.writeValue(System.out, respond(Map.of("bootstrap.servers", args[0]), request));
  }

  private static Map<String, Object> respond(Map<String, Object> settings, Request request)
      throws InterruptedException {
    try {
      return switch (request.operation()) {
        case "produce" -> Map.of("result", true, "failures", Records.produce(settings, request));
        case "consume" -> Map.of("result", Records.consume(settings, request));
        case "transact" -> Map.of("result", true, "failures", Transactions.run(settings, request));
        default -> Collections.singletonMap("result", Topics.administer(settings, request));
      };
    } catch (ExecutionException error) {
      return Map.of("failures", List.of(Failure.of(error)));
    }
  }
}
