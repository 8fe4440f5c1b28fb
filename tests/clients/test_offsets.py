"""Looking up offsets by position and by time."""

import time

import pytest

from drivers.client import EARLIEST, LATEST, MAX_TIMESTAMP, Client, Record
from drivers.program import Program

START = int(time.time() * 1000) - 60_000


@pytest.fixture
def timed_topic(topic: str, franz: Program) -> str:
    """A topic with two batches, whose newest record is inside the second and not at its end."""
    for delays in ([0, 1000, 2000], [3000, 9000, 4000]):
        records = [Record(b"tick", timestamp=START + delay) for delay in delays]
        franz.produce(topic, records, one_batch=True)
    return topic


@pytest.mark.parametrize(
    ("timestamp", "offset"),
    [
        pytest.param(EARLIEST, 0, id="earliest"),
        pytest.param(LATEST, 6, id="latest"),
        pytest.param(START + 1000, 1, id="exact"),
        pytest.param(START + 3500, 4, id="between"),
        pytest.param(START + 9001, -1, id="after-all"),
    ],
)
def test_list_offsets(client: Client, timed_topic: str, timestamp: int, offset: int) -> None:
    assert client.list_offset(timed_topic, timestamp) == offset


def test_max_timestamp(program: Program, timed_topic: str) -> None:
    assert program.list_offset(timed_topic, MAX_TIMESTAMP) == 4
