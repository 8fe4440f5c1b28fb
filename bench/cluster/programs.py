"""The programs that the suite builds."""

import os
from functools import cache
from pathlib import Path

from harness.commands import build
from harness.paths import CACHE, TARGET
from harness.wings import wings_binary


@cache
def go_program(name: str) -> Path:
    """Builds a command of bench/go."""
    binary = CACHE / f"bench-{name}"
    build(["go", "build", "-o", binary, f"./{name}"], cwd=Path(__file__).parents[1] / "go")
    return binary


def wings_with_foundationdb() -> Path:
    """The binary that `WINGS_BIN` names, or else a release build with the FoundationDB engine."""
    if os.environ.get("WINGS_BIN"):
        return wings_binary()
    build(["cargo", "build", "--locked", "--release", "--features", "foundationdb"])
    return TARGET / "release" / "wings"
