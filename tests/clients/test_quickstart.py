"""The orders example, command for command as a new user runs it."""

from drivers.kcat import Kcat
from harness.wings import Wings
from orders import LINES, SCHEMA, is_big


def test_orders_example(wings: Wings, kcat: Kcat) -> None:
    def read(topic: str) -> list[str]:
        return sorted(kcat.run("-C", "-t", topic, "-e").splitlines())

    everything = sorted(LINES)
    big = [line for line in everything if is_big(line)]
    assert 0 < len(big) < len(everything)
    segments = wings.segments()

    wings.cli("topic", "create", "orders", "--partitions", "4", "--schema", SCHEMA)
    wings.cli("view", "create", "big-orders", "--from", "orders", "--where", "amount > 100")
    kcat.run("-P", "-t", "orders", stdin="\n".join(LINES) + "\n")
    assert (read("orders"), read("big-orders")) == (everything, big)

    wings.cli("compact", "orders")
    assert wings.segments() - segments
    assert (read("orders"), read("big-orders")) == (everything, big)

    wings.restart()
    assert (read("orders"), read("big-orders")) == (everything, big)
