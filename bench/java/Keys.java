import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.BitSet;
import java.util.Map;

/** Input for key compaction. */
final class Keys {
  private static final Map<String, Object> FAST =
      Map.of("compression.type", "lz4", "batch.size", 512 << 10, "linger.ms", 50);

  private Keys() {}

  /**
   * Writes {@code keys} keys twice each, with the record's number as its value, and returns the
   * tally of each key's last record.
   */
  static Tally writeTwice(Topic topic, int keys) {
    long records = 2L * keys;
    int bits = Long.SIZE - Long.numberOfLeadingZeros(records - 1);
    var seen = new BitSet(keys);
    var last = new Tally();
    try (var writer = new Writer(topic, FAST)) {
      // In two ordered rounds, cleaning would drop whole segments and have none to rewrite.
      for (long i = 0; i < 1L << bits; i++) {
        long slot = shuffle(i, bits);
        if (slot >= records) {
          continue;
        }
        int id = (int) (slot / 2);
        byte[] key = ("key-" + id).getBytes(StandardCharsets.US_ASCII);
        byte[] value = ByteBuffer.allocate(Long.BYTES).putLong(writer.sent.count).array();
        if (seen.get(id)) {
          last.add(key, value);
        }
        seen.set(id);
        writer.send(null, key, value, () -> {});
      }
      writer.flush();
    }
    return last;
  }

  /** A permutation of the numbers of {@code bits} bits. */
  private static long shuffle(long number, int bits) {
    long mixed = number;
    for (int round = 0; round < 3; round++) {
      mixed = (mixed * 0x9E3779B97F4A7C15L) & ((1L << bits) - 1);
      mixed ^= mixed >>> (bits / 2 + 1);
    }
    return mixed;
  }
}
