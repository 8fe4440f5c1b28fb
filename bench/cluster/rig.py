"""What all runs share, and the cluster that each run gets to itself."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bench.client import LoadClient, Topic
from bench.cluster.proxy import Proxy, Request
from bench.scratch import logs_on_failure, require_room, scratch_folder
from harness.cluster import Cluster
from harness.commands import wait_until
from harness.foundationdb import FoundationDb, fresh_metadata
from harness.minio import Minio
from harness.wings import Wings

PREFIX = "bench"


@dataclass(frozen=True)
class Deployment:
    """A running cluster. Brokers and compaction reach the store through a proxy each."""

    brokers: Sequence[Wings]
    compactor: Wings | None
    store: Minio
    broker_proxy: Proxy
    compaction_proxy: Proxy

    def create_topic(
        self, client: LoadClient, name: str, partitions: int, record_bytes: int = 1024
    ) -> Topic:
        """Creates a topic for `client` to work on."""
        topic = Topic(client, self.brokers[0].bootstrap, name, partitions, record_bytes)
        topic.call("create", configs={})
        return topic

    def compact_fully(self, topic: Topic) -> None:
        """Moves the cluster's only topic to segments, and waits until every folio is deleted."""
        assert self.compactor
        self.compactor.cli("compact", topic.name)

        def has_no_folios() -> bool:
            time.sleep(1)
            return not self.store.objects(f"{PREFIX}/folios")

        wait_until(has_no_folios, "the folios to be deleted", timeout_s=900)
        # The proxy may still be holding back the answer to the last deletion.
        time.sleep(1)


@dataclass(frozen=True)
class Rig:
    """The binary, FoundationDB and two load generators. `requests` gathers every run's."""

    binary: Path
    foundationdb: FoundationDb
    client: LoadClient
    other_client: LoadClient
    requests: list[Request] = field(default_factory=list)

    @contextmanager
    def deploy(
        self, zones: Sequence[str | None] = (None,), *, compacts: bool = True
    ) -> Iterator[Deployment]:
        """Runs an empty cluster with a broker in each of `zones`, and a compaction process."""
        require_room()
        with (
            scratch_folder() as folder,
            Minio(folder / "minio") as store,
            Proxy(folder / "broker-proxy", store) as broker_proxy,
            Proxy(folder / "compaction-proxy", store) as compaction_proxy,
        ):
            metadata = fresh_metadata(self.foundationdb.cluster_file)
            stores = ["--metadata", metadata, "--store", store.url(PREFIX)]
            cluster = Cluster(folder, self.binary, stores, broker_proxy.environment, size=0)
            brokers = [
                cluster.add("--roles", "broker,query", *(["--zone", zone] if zone else []))
                for zone in zones
            ]
            compactor = None
            if compacts:
                compactor = cluster.add("--roles", "compaction")
                compactor.environment = compaction_proxy.environment
            with cluster, logs_on_failure(*cluster.brokers):
                yield Deployment(brokers, compactor, store, broker_proxy, compaction_proxy)
            for proxy in (broker_proxy, compaction_proxy):
                proxy.take()
                self.requests.extend(proxy.history)
