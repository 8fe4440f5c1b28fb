"""What each part of the suite provides."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bench.cluster.rig import Rig
from bench.markdown import Runs
from bench.measure import Measurement


@dataclass(frozen=True)
class Section:
    """Workloads by name, each given a run's seconds, and the report on those that were run."""

    title: str
    workloads: Mapping[str, Callable[[Rig, float], Measurement]]
    report: Callable[[Mapping[str, Runs]], str]


def verdict(met: Sequence[bool]) -> str:
    """Whether a goal was met, given whether each run met it."""
    if all(met):
        return "yes"
    return f"**no** ({sum(met)} of {len(met)} runs)" if any(met) else "**no**"


def megabytes_per_s(outcome: Mapping[str, float], record_bytes: int) -> float:
    """The rate of values in an outcome of the load generator, in millions of bytes."""
    return outcome["records"] * record_bytes / outcome["seconds"] / 1e6


def describe(settings: Mapping[str, object]) -> str:
    """A client's settings, for a table or a legend."""
    return ", ".join(f"`{name}={value}`" for name, value in settings.items()) or "defaults"
