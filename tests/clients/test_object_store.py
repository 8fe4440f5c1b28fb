"""One broker with embedded metadata, and its objects in MinIO."""

import random
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from drivers.background import Launcher
from drivers.client import ClientError, Record, check_log, log_of
from drivers.kcat import Kcat
from drivers.load import LARGE, PARTITIONS, Load
from drivers.program import Program
from harness.minio import Minio
from harness.server import ServerError
from harness.wings import Wings, wings_binary
from orders import check_reads, write_both_lanes

PREFIX = "main"
MEMORY_MIB = 64
RETRIABLE = {"KAFKA_STORAGE_ERROR", "REQUEST_TIMED_OUT"}
OUTAGE_S = 30
# Three times the grace that a condemned object gets.
COLLECTION_S = 15


def on_store(folder: Path, minio: Minio) -> Wings:
    arguments = ["--store", minio.url(PREFIX), "--memory", f"{MEMORY_MIB}MiB"]
    return Wings(folder, wings_binary(), arguments, minio.environment)


@pytest.fixture
def broker(minio: Minio, tmp_path: Path) -> Iterator[Wings]:
    with on_store(tmp_path / "wings", minio) as wings:
        yield wings


def stored(minio: Minio, *suffixes: str) -> set[str]:
    return {name for name in minio.objects(PREFIX) if name.endswith(suffixes)}


def check_refused(wings: Wings, cause: str) -> None:
    with pytest.raises(ServerError, match=f"(?s)exited with 78.*{cause}"), wings:
        pass


def test_records_survive_compaction_and_a_restart(
    wings: Wings, minio: Minio, kcat: Kcat, name: str, view: str
) -> None:
    written = write_both_lanes(kcat, name)
    assert stored(minio, ".folio")
    check_reads(kcat, name, view, written)

    wings.cli("compact", name)
    assert stored(minio, ".parquet")
    assert not wings.segments()
    written += write_both_lanes(kcat, name)
    wings.restart()
    check_reads(kcat, name, view, written)


def test_wrong_bucket_is_refused(minio: Minio, tmp_path: Path) -> None:
    wings = on_store(tmp_path / "other", minio)
    wings.arguments = ["--store", "s3://missing/prefix"]
    check_refused(wings, "NoSuchBucket")


def test_wrong_key_is_refused(wings: Wings) -> None:
    wings.stop()
    wings.environment = {**wings.environment, "AWS_SECRET_ACCESS_KEY": "not-the-secret"}
    check_refused(wings, "403")


def test_prefix_of_other_metadata_is_refused(
    minio: Minio, kcat: Kcat, topic: str, tmp_path: Path
) -> None:
    kcat.produce(topic, [Record(b"x" * LARGE)])
    objects = minio.objects(PREFIX)
    check_refused(on_store(tmp_path / "other", minio), "belongs to other metadata")
    assert minio.objects(PREFIX) == objects


def test_store_that_the_metadata_does_not_use_is_refused(wings: Wings, minio: Minio) -> None:
    wings.stop()
    wings.arguments = ["--store", minio.url("elsewhere")]
    check_refused(wings, "belongs to another object store")


def test_store_goes_away_under_load(
    wings: Wings,
    minio: Minio,
    launcher: Launcher,
    franz: Program,
    kcat: Kcat,
    topic: str,
    report: Callable[[str], None],
) -> None:
    loaded = f"{topic}-loaded"
    franz.create_topic(loaded, PARTITIONS)
    load = Load(launcher, wings.bootstrap, loaded, sizes=[LARGE])
    before_mib = wings.peak_rss_bytes() >> 20

    minio.stop()
    back_at = time.monotonic() + OUTAGE_S
    impatient = Kcat(wings.bootstrap, "retries=0", "message.timeout.ms=50000")
    with pytest.raises(ClientError) as refusal:
        impatient.produce(topic, [Record(b"x" * LARGE)])
    assert refusal.value.codes <= RETRIABLE
    time.sleep(max(0, back_at - time.monotonic()))
    peak_mib = wings.peak_rss_bytes() >> 20

    minio.start()
    seconds = load.wait_for_progress()
    report(f"peak RSS went from {before_mib} to {peak_mib} MiB; seconds to resume: {seconds}")
    load.finish()
    load.check(kcat.consume(loaded))
    assert peak_mib - before_mib <= MEMORY_MIB


def test_disk_cache_serves_a_second_read(
    wings: Wings, minio: Minio, kcat: Kcat, topic: str, tmp_path: Path
) -> None:
    # More than the whole memory budget, however well it is compressed.
    noise = random.Random(0)
    written = [Record(b64encode(noise.randbytes(1 << 19))) for _ in range(2 * MEMORY_MIB + 8)]
    kcat.produce(topic, written)
    wings.cli("compact", topic)
    cache = ["--cache-dir", str(tmp_path / "cache"), "--cache-size", "1GiB"]
    wings.arguments = [*wings.arguments, *cache]
    wings.restart()

    check_log(kcat.consume(topic), log_of(written))
    minio.stop()
    check_log(kcat.consume(topic), log_of(written))


def test_restore_after_further_compaction(
    wings: Wings, minio: Minio, launcher: Launcher, kcat: Kcat, name: str, view: str
) -> None:
    written = write_both_lanes(kcat, name)
    wings.cli("compact", name)
    wings.wait_until(lambda: not stored(minio, ".folio"), "the first folios to be deleted")
    written += write_both_lanes(kcat, name)
    wings.stop()
    store, backup = minio.url(PREFIX), minio.url("backup")
    wings.cli("backup", "--to", backup, "--data-dir", wings.data_dir, "--store", store)
    backed_up = minio.objects(PREFIX)
    assert stored(minio, ".folio")

    wings.start()
    write_both_lanes(kcat, name)
    wings.cli("compact", name)
    wings.wait_until(lambda: not stored(minio, ".folio"), "the backed-up folios to be deleted")
    wings.stop()
    strays = stored(minio, ".parquet") - backed_up
    assert strays

    restored = on_store(launcher.folder / "restored", minio)
    restored.cli("restore", "--from", backup, "--data-dir", restored.data_dir, "--store", store)
    objects = minio.objects(PREFIX)
    assert strays <= objects
    launcher.start(restored)
    reader = Kcat(restored.bootstrap)
    check_reads(reader, name, view, written)

    # This leaves the restored folios unused, so there is garbage of both kinds.
    restored.cli("compact", name)
    time.sleep(COLLECTION_S)
    assert "is off" in restored.cli("gc", "status")
    assert objects <= minio.objects(PREFIX)

    restored.cli("gc", "resume")
    assert "Garbage collection is on" in restored.cli("gc", "status")
    garbage = strays | stored(minio, ".folio")
    restored.wait_until(lambda: not garbage & minio.objects(PREFIX), "the garbage to be deleted")
    restored.restart()
    check_reads(reader, name, view, written)
