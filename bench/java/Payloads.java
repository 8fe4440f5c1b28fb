import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;

/** JSON click events of one size, made ahead of time. A sequence number makes each one unique. */
final class Payloads {
  private static final int POOL_BYTES = 16 << 20;
  private static final String PREFIX = "{\"id\":\"";
  private static final int SEQUENCE_DIGITS = 10;
  private static final String[] WORDS =
      ("view click search cart checkout refund login mobile desktop coffee kettle grinder gift sale"
              + " new blue large express paris tokyo lagos lima email banner review account help")
          .split(" ");
  private static final Map<Integer, Payloads> BY_SIZE = new HashMap<>();

  private final byte[][] pool;

  private Payloads(int size) {
    var random = new Random(size);
    pool = new byte[POOL_BYTES / size][];
    for (int i = 0; i < pool.length; i++) {
      pool[i] = event(random, size);
    }
  }

  static Payloads ofSize(int size) {
    return BY_SIZE.computeIfAbsent(size, Payloads::new);
  }

  /** The value numbered {@code sequence}. Later calls reuse the array. */
  byte[] get(long sequence) {
    byte[] value = pool[(int) (sequence % pool.length)];
    long rest = sequence;
    for (int digit = SEQUENCE_DIGITS - 1; digit >= 0; digit--) {
      value[PREFIX.length() + digit] = (byte) ('0' + rest % 10);
      rest /= 10;
    }
    return value;
  }

  static long sequenceOf(byte[] value) {
    return Long.parseLong(
        new String(value, PREFIX.length(), SEQUENCE_DIGITS, StandardCharsets.US_ASCII));
  }

  private static byte[] event(Random random, int size) {
    var text = new StringBuilder(PREFIX).append("0".repeat(SEQUENCE_DIGITS));
    text.append("\",\"user\":").append(random.nextInt(1_000_000));
    text.append(",\"session\":\"").append(Long.toHexString(random.nextLong()));
    text.append("\",\"trail\":\"");
    while (text.length() < size) {
      text.append('/').append(WORDS[random.nextInt(WORDS.length)]);
      text.append('/').append(WORDS[random.nextInt(WORDS.length)]);
      text.append("?item=").append(random.nextInt(100_000)).append(' ');
    }
    text.setLength(size - 2);
    return text.append("\"}").toString().getBytes(StandardCharsets.US_ASCII);
  }
}
