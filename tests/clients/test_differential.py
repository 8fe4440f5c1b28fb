"""Wings answers scripted requests as Apache Kafka does, but for the documented differences."""

import re
from pathlib import Path

from harness.commands import build, run
from harness.kafka import Kafka
from harness.paths import CACHE, ROOT
from harness.wings import Wings

SOURCE = Path(__file__).with_name("franz") / "differential"
COMPATIBILITY = ROOT / "docs" / "compatibility.md"
HEADING = "## Differences from Apache Kafka"
MISSING = "(no such field)"


def test_every_difference_from_kafka_is_documented(wings: Wings, tmp_path: Path) -> None:
    patterns = documented_patterns(COMPATIBILITY.read_text())
    program = CACHE / "differential"
    build(["go", "build", "-o", program, "."], cwd=SOURCE)
    with Kafka(tmp_path) as kafka:
        expected = transcript(program, kafka.bootstrap)
    actual = transcript(program, wings.bootstrap)

    problems = discrepancies(expected, actual, patterns)

    assert expected
    assert not problems, "\n".join(["", *problems])


def test_unlisted_differences_and_unused_patterns_are_reported() -> None:
    table = "| Fields | Why |\n| --- | --- |\n| `a/* T[0].*`, `a/unused *` | Not `a/x Code`. |"
    page = f"{HEADING}\n\n{table}\n\n## Next\n\n| `*` | Another table. |\n"
    expected = {"a/x T[0].Epoch": "0", "a/x Code": "NONE", "a/x Same": "1"}
    actual = {"a/x T[0].Epoch": "-1", "a/x Same": "1", "a/x Extra": "2"}

    assert discrepancies(expected, actual, documented_patterns(page)) == [
        f"a/x Code: Kafka NONE, Wings {MISSING}",
        f"a/x Extra: Kafka {MISSING}, Wings 2",
        "`a/unused *` is documented, but matches no difference",
    ]


def transcript(program: Path, address: str) -> dict[str, str]:
    """The value of each `scenario/step field.path` in a broker's responses."""
    lines = run([program, address], timeout_s=600).splitlines()
    return dict(line.split(" = ", 1) for line in lines)


def documented_patterns(page: str) -> list[str]:
    """The patterns in the first column of the table under `HEADING`."""
    section = page.split(f"{HEADING}\n")[1].split("\n## ")[0]
    cells = [row.split("|")[1] for row in section.splitlines() if row.startswith("|")]
    return [pattern for cell in cells for pattern in re.findall(r"`([^`]+)`", cell)]


def matches(pattern: str, field: str) -> bool:
    """Whether a glob matches. Only `*` is special, as paths are full of brackets."""
    return re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), field) is not None


def discrepancies(kafka: dict[str, str], wings: dict[str, str], patterns: list[str]) -> list[str]:
    """A line for each difference that no pattern matches, and each pattern that matches none."""
    differing = [field for field in kafka | wings if kafka.get(field) != wings.get(field)]
    unlisted = [
        f"{field}: Kafka {kafka.get(field, MISSING)}, Wings {wings.get(field, MISSING)}"
        for field in differing
        if not any(matches(pattern, field) for pattern in patterns)
    ]
    unused = [
        f"`{pattern}` is documented, but matches no difference"
        for pattern in patterns
        if not any(matches(pattern, field) for field in differing)
    ]
    return unlisted + unused
