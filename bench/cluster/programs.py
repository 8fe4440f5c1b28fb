"""The programs that the suite builds."""

from functools import cache
from pathlib import Path

from harness.commands import build
from harness.paths import CACHE


@cache
def go_program(name: str) -> Path:
    """Builds a command of bench/go."""
    binary = CACHE / f"bench-{name}"
    build(["go", "build", "-o", binary, f"./{name}"], cwd=Path(__file__).parents[1] / "go")
    return binary
