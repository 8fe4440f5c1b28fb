"""franz-go's own tests, against one broker."""

from collections.abc import Callable

from harness.server import Broker
from kgo_suite import check_kgo_suite


def test_kgo_suite(broker: Broker, report: Callable[[str], None]) -> None:
    check_kgo_suite(broker.bootstrap, report)
