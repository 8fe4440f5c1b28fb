"""One broker for the whole run, a new topic for each test, and each test once for each client."""

import os
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from drivers.background import Launcher
from drivers.client import Client
from drivers.kcat import Kcat
from drivers.program import JavaProgram, Program, franz_program, java_program
from drivers.tools import Tools
from harness.cluster import Cluster
from harness.commands import wait_until
from harness.foundationdb import fresh_metadata
from harness.java import QUICK_START
from harness.kafka import Kafka
from harness.minio import Minio
from harness.server import Broker
from harness.wings import Wings, wings_binary
from orders import create_view


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--broker", choices=["wings", "kafka"], default="wings", help="what to test")


@pytest.fixture(scope="session")
def broker(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Broker]:
    folder = tmp_path_factory.mktemp("broker")
    use_kafka = pytestconfig.getoption("broker") == "kafka"
    with Kafka(folder, QUICK_START) if use_kafka else Wings(folder, wings_binary()) as server:
        yield server


@pytest.fixture(autouse=True)
def broker_log(broker: Broker) -> Iterator[None]:
    """Puts the end of the broker's log in the report of a failed test."""
    yield
    print(broker.log_tail())


@pytest.fixture
def wings(broker: Broker) -> Wings:
    if not isinstance(broker, Wings):
        pytest.skip("Apache Kafka has no schemas, views or segments")
    return broker


@pytest.fixture
def minio(pytestconfig: pytest.Config, tmp_path: Path) -> Iterator[Minio]:
    if pytestconfig.getoption("broker") == "kafka":
        pytest.skip("Apache Kafka has no object store")
    with Minio(tmp_path / "minio") as server:
        yield server


@pytest.fixture(scope="session")
def cluster_file() -> Path:
    """The cluster file of a FoundationDB that is already running."""
    if not (named := os.environ.get("FDB_CLUSTER_FILE")):
        pytest.skip("not run: needs FDB_CLUSTER_FILE, and a WINGS_BIN built for FoundationDB")
    return Path(named)


@pytest.fixture
def new_cluster(
    cluster_file: Path, minio: Minio, tmp_path: Path, request: pytest.FixtureRequest
) -> Callable[[str, int], Cluster]:
    """Makes an empty cluster of a given name and size, whose logs a failed test reports."""

    def make(name: str, size: int) -> Cluster:
        places = ["--metadata", fresh_metadata(cluster_file), "--store", minio.url(name)]
        made = Cluster(tmp_path / name, wings_binary(), places, minio.environment, size)
        request.addfinalizer(lambda: print(made.log_tail()))
        return made

    return make


@pytest.fixture
def cluster(new_cluster: Callable[[str, int], Cluster]) -> Iterator[Cluster]:
    """Three running brokers on FoundationDB, with their objects under `main/` in MinIO."""
    with new_cluster("main", 3) as running:
        yield running


@pytest.fixture
def report(capsys: pytest.CaptureFixture[str]) -> Callable[[str], None]:
    """Prints a measurement, even if the test passes."""

    def show(line: str) -> None:
        with capsys.disabled():
            print(f"\n{line}")

    return show


@pytest.fixture
def kcat(broker: Broker) -> Kcat:
    return Kcat(broker.bootstrap)


@pytest.fixture
def franz(broker: Broker) -> Program:
    return Program(franz_program(), broker.bootstrap)


@pytest.fixture
def java(broker: Broker) -> JavaProgram:
    return JavaProgram(java_program(), broker.bootstrap)


@pytest.fixture
def tools(broker: Broker) -> Tools:
    return Tools(broker.bootstrap)


@pytest.fixture
def launcher(tmp_path: Path) -> Iterator[Launcher]:
    launcher = Launcher(tmp_path)
    yield launcher
    launcher.close()


@pytest.fixture(params=["kcat", "franz", "java"])
def client(request: pytest.FixtureRequest) -> Client:
    """Each client."""
    chosen: Client = request.getfixturevalue(request.param)
    return chosen


@pytest.fixture(params=["franz", "java"])
def program(request: pytest.FixtureRequest) -> Program:
    """Each client that has an admin API and can write any bytes and timestamps."""
    chosen: Program = request.getfixturevalue(request.param)
    return chosen


@pytest.fixture
def name() -> str:
    """A name that no topic has."""
    return f"topic-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def topic(name: str, franz: Program, kcat: Kcat) -> str:
    """An empty topic of two partitions."""
    franz.create_topic(name, partitions=2)
    wait_until(lambda: name in kcat.partition_counts(), f"{name} to be listed")
    return name


@pytest.fixture
def group(name: str) -> str:
    """A name that no group has."""
    return f"group-of-{name}"


@pytest.fixture
def view(wings: Wings, name: str) -> str:
    """The view `amount > 100` of a new topic called `name`."""
    return create_view(wings, name)
