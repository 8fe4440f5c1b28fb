"""Kafka Streams counts exactly once, through a repartition and a state store, across crashes."""

from collections import defaultdict

from drivers.background import JavaProcess, Launcher
from drivers.client import Record
from drivers.kcat import Kcat
from drivers.program import Program
from harness.server import Broker

KILLS = 3
WORDS = [f"word-{number}".encode() for number in range(9)]
REPEATS = 100

# Every word is in both partitions, so the counts are right only after a repartition.
ROUND = [Record(word, partition=repeat % 2) for repeat in range(REPEATS) for word in WORDS]


def counted(application: JavaProcess) -> int:
    """How many records the application has counted, committed or not, leaving out replays."""
    return len(set(application.output()))


def wait_until_counted(application: JavaProcess, records: int) -> None:
    application.wait_until(lambda: counted(application) >= records, f"{records} to be counted")


def test_counts_are_exact_after_three_kills(
    broker: Broker, launcher: Launcher, franz: Program, kcat: Kcat, topic: str
) -> None:
    output = f"{topic}-counts"
    franz.create_topic(output, partitions=2)
    application = launcher.java("WordCount", broker.bootstrap, topic, output, launcher.folder)

    for finished in range(KILLS):
        franz.produce(topic, ROUND)
        wait_until_counted(application, finished * len(ROUND) + len(ROUND) // 3)
        assert counted(application) < (finished + 1) * len(ROUND), "the kill is not mid-stream"
        broker.kill()
        broker.start()

    total = KILLS * len(ROUND)
    wait_until_counted(application, total)
    application.wait_until(lambda: len(kcat.consume(output)) >= total, "the counts to commit")
    application.stop()

    counts = defaultdict(list)
    for _, record in sorted(kcat.consume(output).items()):
        counts[record.key].append(int(record.value or b""))
    assert counts == {word: list(range(1, KILLS * REPEATS + 1)) for word in WORDS}
    internal = {f"count-{topic}-counts-{kind}" for kind in ("repartition", "changelog")}
    assert internal <= kcat.partition_counts().keys()
