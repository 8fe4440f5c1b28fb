"""The keys suite: key compaction of one large partition, on one node at its defaults."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bench.client import Topic, load_client
from bench.markdown import number, table
from bench.scratch import logs_on_failure, require_room, scratch_folder
from bench.usage import Usage
from harness import commands
from harness.wings import Wings, wings_binary

TOPIC = "keys"
COMPACT_TIMEOUT_S = 4 * 3600

# Longer than the five seconds after which Wings deletes an object that nothing names.
SETTLE_S = 7


def run(keys: int) -> str:
    """Writes each key twice, has the topic cleaned, checks what is left, and returns the report."""
    binary = wings_binary(release=True)
    rows: list[list[str]] = []
    with (
        scratch_folder() as folder,
        Wings(folder, binary) as wings,
        logs_on_failure(wings),
        load_client() as client,
    ):
        require_room()
        compact: commands.Command = [binary, "compact", TOPIC, "--url", wings.url]
        topic = Topic(client, wings.bootstrap, TOPIC, partitions=1)
        topic.call("create", configs={})
        with _step(f"Write {2 * keys:,} records and move them to segments", wings, rows):
            last_records = topic.call("writeKeysTwice", records=keys)
            commands.run(compact, timeout_s=COMPACT_TIMEOUT_S)
        # Cleaning may start as soon as the policy is set, so the clock starts before that.
        with _step("Set `cleanup.policy=compact` and run `wings compact`", wings, rows):
            topic.call("configure", configs={"cleanup.policy": "compact"})
            commands.run(compact, timeout_s=COMPACT_TIMEOUT_S)
        print("Check what is left", file=sys.stderr)
        left = topic.call("replay", expected=last_records)["records"]
    columns = ["Seconds", "Broker CPU seconds", "Peak RSS MiB", "Stored bytes afterwards"]
    legend = (
        f"{keys:,} keys, each written twice in a shuffled order to one partition. {left:,} records "
        "were left, with the count and checksum of each key's last."
    )
    return f"{table(['Step'], columns, rows)}\n\n{legend}"


@contextmanager
def _step(name: str, wings: Wings, rows: list[list[str]]) -> Iterator[None]:
    """Measures the block, and adds its row to `rows`."""
    print(name, file=sys.stderr)
    with Usage(wings.pid, compacts=False) as usage:
        began = time.monotonic()
        yield
        seconds = time.monotonic() - began
    time.sleep(SETTLE_S)
    stored = _size(wings.data_dir / "store")
    figures = [seconds, usage.cpu_s, usage.peak_rss_bytes / 2**20, stored]
    rows.append([name, *map(number, figures)])


def _size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_size if path.is_file() else 0
    return total
