import java.io.IOException;
import java.util.Map;

/** Load through another client: a program that sends each line of its input as a record. */
final class Pipe {
  private Pipe() {}

  /** Feeds the program for the requested time. The clock stops when it exits. */
  static LoadGenerator.Outcome produce(LoadGenerator.Request request)
      throws IOException, InterruptedException {
    var payloads = Payloads.ofSize(request.recordBytes());
    var sent = new Tally();
    Process program =
        new ProcessBuilder(request.command())
            .redirectOutput(ProcessBuilder.Redirect.DISCARD)
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    long start = System.nanoTime();
    try (var lines = program.getOutputStream()) {
      while (System.nanoTime() - start < request.nanos()) {
        byte[] value = payloads.get(sent.count);
        sent.add(null, value);
        lines.write(value);
        lines.write('\n');
      }
    }
    if (program.waitFor() != 0) {
      throw new IllegalStateException(request.command() + " exited with " + program.exitValue());
    }
    return LoadGenerator.Outcome.since(start, sent.count, sent, Map.of());
  }
}
