"""A sink connector on a distributed Kafka Connect worker."""

from collections.abc import Callable

import pytest

from drivers.background import Launcher, whole_lines
from drivers.client import Record
from drivers.connect import Worker
from drivers.kcat import Kcat
from harness.server import Broker
from orders import is_big, order


def orders_round(number: int) -> list[Record]:
    """Orders that no other round has. In each partition the last one is small."""
    amounts = [*range(91, 121), 1, 2]
    return [order(amount + number / 10, partition=amount % 2) for amount in amounts]


@pytest.mark.parametrize(
    ("source", "selects"),
    [pytest.param("topic", bool, id="topic"), pytest.param("view", is_big, id="view")],
)
def test_sink_resumes_after_worker_and_broker_restart(
    request: pytest.FixtureRequest,
    broker: Broker,
    launcher: Launcher,
    kcat: Kcat,
    name: str,
    source: str,
    selects: Callable[[bytes], bool],
) -> None:
    drained = launcher.folder / "drained.txt"
    config = {
        "connector.class": "org.apache.kafka.connect.file.FileStreamSinkConnector",
        "topics": request.getfixturevalue(source),
        "file": str(drained),
    }
    worker = Worker(launcher.folder / "worker", broker.bootstrap, f"workers-{name}")
    expected: list[str] = []

    def produce(number: int) -> None:
        records = orders_round(number)
        kcat.produce(name, sorted(records, key=lambda record: record.partition))
        expected.extend(r.value.decode() for r in records if r.value and selects(r.value))

    def drain() -> None:
        worker.wait_until(lambda: set(expected) <= set(whole_lines(drained)), "the sink to drain")

    produce(1)
    launcher.start(worker)
    worker.create_connector(name, config)
    drain()
    worker.stop()

    produce(2)
    broker.restart()
    # The connector is not created again: the worker finds it in its config topic.
    worker.start()
    produce(3)
    drain()
    worker.wait_until(lambda: worker.task_states(name) == ["RUNNING"], "the task's status")
    worker.stop()
    assert sorted(whole_lines(drained)) == sorted(expected)
