"""The throughput of one producer of each client library, at its defaults and tuned."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from bench.client import Topic
from bench.cluster.programs import go_program
from bench.cluster.rig import Rig
from bench.cluster.section import Section, describe, megabytes_per_s
from bench.markdown import Runs, figure, table
from bench.measure import Measurement

PARTITIONS = 16

Settings = Mapping[str, object]


@dataclass(frozen=True)
class Producer:
    """A client library with some settings. `send` sends as fast as it can for some seconds."""

    send: Callable[[Topic, Settings, float], Any]
    settings: Settings

    def measure(self, rig: Rig, seconds: float) -> Measurement:
        """The rate from the first record to the last acknowledgement."""
        with rig.deploy() as cluster:
            topic = cluster.create_topic(rig.client, "throughput", PARTITIONS)
            outcome = self.send(topic, self.settings, seconds)
            topic.check(outcome)
        return {"mb_per_s": megabytes_per_s(outcome, topic.record_bytes)}


def _java(topic: Topic, settings: Settings, seconds: float) -> Any:
    return topic.call("produce", producer=settings, seconds=seconds)


def _franz(topic: Topic, settings: Settings, seconds: float) -> Any:
    flags = [f"-{name}={value}" for name, value in settings.items()]
    return _pipe(topic, [str(go_program("producer")), *flags], seconds)


def _kcat(topic: Topic, settings: Settings, seconds: float) -> Any:
    flags = [f"-X{name}={value}" for name, value in settings.items()]
    return _pipe(topic, ["kcat", "-P", *flags], seconds)


def _pipe(topic: Topic, program: list[str], seconds: float) -> Any:
    command = [*program, "-b", topic.bootstrap, "-t", topic.name]
    return topic.call("pipe", command=command, seconds=seconds)


PRODUCERS = {
    "java-untuned": Producer(_java, {}),
    "java-tuned": Producer(
        _java,
        {
            "batch.size": 1_000_000,
            "linger.ms": 100,
            "max.request.size": 16 << 20,
            "buffer.memory": 128 << 20,
        },
    ),
    "franz-go-untuned": Producer(_franz, {}),
    "franz-go-tuned": Producer(_franz, {"MaxBufferedRecords": 200_000, "ProducerLinger": "100ms"}),
    "librdkafka-untuned": Producer(_kcat, {}),
    "librdkafka-tuned": Producer(
        _kcat,
        {
            "linger.ms": 100,
            "sticky.partitioning.linger.ms": 10,
            "queue.buffering.max.messages": 200_000,
        },
    ),
}


def report(results: Mapping[str, Runs]) -> str:
    """The table of settings and rates."""
    rows = [
        [name, describe(PRODUCERS[name].settings), figure(runs, "mb_per_s")]
        for name, runs in results.items()
    ]
    legend = (
        f"One producer sends 1 KiB records without keys to {PARTITIONS} partitions on one broker, "
        "as fast as it can, until the last is acknowledged. Rates are of values before "
        "compression, which only franz-go has on by default. librdkafka is driven through kcat."
    )
    return f"{table(['Producer', 'Settings'], ['MB/s'], rows)}\n\n{legend}"


SECTION = Section(
    "One producer's throughput", {name: each.measure for name, each in PRODUCERS.items()}, report
)
