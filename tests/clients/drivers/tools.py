"""Kafka's command-line tools, run as the scripts in its bin/ run them."""

import json
from pathlib import Path

from drivers.program import java_main
from harness.commands import run

MAIN_CLASSES = {
    "kafka-configs": "org.apache.kafka.tools.ConfigCommand",
    "kafka-consumer-groups": "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
    "kafka-delete-records": "org.apache.kafka.tools.DeleteRecordsCommand",
    "kafka-get-offsets": "org.apache.kafka.tools.GetOffsetShell",
    "kafka-log-dirs": "org.apache.kafka.tools.LogDirsCommand",
    "kafka-topics": "org.apache.kafka.tools.TopicCommand",
    "kafka-transactions": "org.apache.kafka.tools.TransactionsCommand",
}


class Tools:
    """The tools, pointed at one broker."""

    def __init__(self, bootstrap: str) -> None:
        self._bootstrap = bootstrap

    def run(self, command_line: str, *paths: Path) -> str:
        """Runs a command line, split at spaces and followed by `paths`, and returns its output."""
        tool, *arguments = command_line.split()
        main = java_main(MAIN_CLASSES[tool])
        output = run([*main, "--bootstrap-server", self._bootstrap, *arguments, *paths])
        # Several tools report an error only here, so a failed test should show it.
        print(f"$ {command_line}\n{output}")
        return output

    def table(self, command_line: str, *columns: str) -> list[tuple[str, ...]]:
        """Runs a tool that prints a table of one-word cells, and returns `columns`, sorted."""
        lines = [line.split() for line in self.run(command_line).splitlines() if line.strip()]
        start = next(at for at, words in enumerate(lines) if set(columns) <= set(words))
        places = [lines[start].index(column) for column in columns]
        return sorted(tuple(row[place] for place in places) for row in lines[start + 1 :])

    def delete_records(self, topic: str, before: int, scratch: Path) -> str:
        """Runs kafka-delete-records on partition 0, with its request in the folder `scratch`."""
        request = scratch / "delete-records.json"
        partitions = [{"topic": topic, "partition": 0, "offset": before}]
        request.write_text(json.dumps({"version": 1, "partitions": partitions}))
        return self.run("kafka-delete-records --offset-json-file", request)
