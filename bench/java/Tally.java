import java.util.zip.CRC32C;

/** A count of records and the sum of their CRCs, which does not depend on their order. */
final class Tally {
  public long count;
  public long checksum;

  void add(byte[] key, byte[] value) {
    var crc = new CRC32C();
    if (key != null) {
      crc.update(key);
    }
    crc.update(value);
    count++;
    checksum += crc.getValue();
  }

  /** Throws unless the records tallied here are those that were {@code sent}. */
  void require(Tally sent) {
    if (count != sent.count || checksum != sent.checksum) {
      throw new IllegalStateException("sent " + sent + " but read " + this);
    }
  }

  @Override
  public String toString() {
    return count + " records with checksum " + checksum;
  }
}
