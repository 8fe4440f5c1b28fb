"""Kafka Connect: a worker in distributed mode, and MirrorMaker 2."""

import json
import shutil
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from drivers.background import JavaProcess, assignments
from drivers.program import java_main
from harness.java import QUICK_START, jars, java_command
from harness.server import free_addresses

STRINGS = "org.apache.kafka.connect.storage.StringConverter"


class Worker(JavaProcess):
    """The only worker of the Connect cluster `cluster`, which reads records as text."""

    def __init__(self, folder: Path, bootstrap: str, cluster: str) -> None:
        properties = folder / "worker.properties"
        main = java_main("ConnectWorker")
        super().__init__(folder, [*main, properties])
        [self._rest] = free_addresses(1)
        settings: dict[str, object] = {
            "bootstrap.servers": bootstrap,
            "group.id": cluster,
            "listeners": f"http://{self._rest}",
            "key.converter": STRINGS,
            "value.converter": STRINGS,
            "plugin.path": _install_file_connector(folder / "plugins"),
            # Scanning the class path by reflection takes longer than the rest of the start.
            "plugin.discovery": "service_load",
        }
        for store in ("config", "offset", "status"):
            settings[f"{store}.storage.topic"] = f"{cluster}-{store}"
            settings[f"{store}.storage.replication.factor"] = 1
        properties.write_text("\n".join(assignments(settings)))

    def create_connector(self, name: str, config: Mapping[str, str]) -> None:
        status, body = self._request("POST", "/connectors", {"name": name, "config": config})
        assert status == 201, body

    def task_states(self, connector: str) -> list[str]:
        """The state of each of the connector's tasks, as the status topic has it."""
        status, body = self._request("GET", f"/connectors/{connector}/status")
        return [task["state"] for task in json.loads(body)["tasks"]] if status == 200 else []

    def _is_ready(self) -> bool:
        try:
            return self._request("GET", "/health")[0] == 200
        except OSError:
            return False

    def _request(self, method: str, path: str, body: object = None) -> tuple[int, bytes]:
        with closing(HTTPConnection(self._rest, timeout=60)) as connection:
            content = None if body is None else json.dumps(body)
            connection.request(method, path, content, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read()


def mirror_maker(folder: Path, config: Path) -> JavaProcess:
    """What connect-mirror-maker.sh runs."""
    main_class = "org.apache.kafka.connect.mirror.MirrorMaker"
    main = java_command(main_class, jvm_options=QUICK_START, profile="connectors")
    return JavaProcess(folder, [*main, config])


def _install_file_connector(plugins: Path) -> Path:
    """Makes `plugins` a plugin path with the connector and the client jar that it was built on."""
    plugin = plugins / "file"
    plugin.mkdir(parents=True)
    for pattern in ("connect-file-*.jar", "kafka-clients-*.jar"):
        [jar] = jars("connectors").glob(pattern)
        shutil.copy(jar, plugin)
    return plugins
