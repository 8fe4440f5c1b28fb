"""Figures and tables as Markdown."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import median

Runs = Sequence[Mapping[str, float]]


def table(labels: Sequence[str], figures: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """A table whose `labels` columns are aligned left, and whose `figures` columns right."""
    right = list(figures)
    rule = ["---"] * len(labels) + ["---:"] * len(right)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [[*labels, *right], rule, *rows])


def number(value: float) -> str:
    """`value` to three significant digits, or to the unit if it has more."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def values(runs: Runs, key: str) -> list[float]:
    """The figure `key` of each run that has it."""
    return [run[key] for run in runs if key in run]


def figure(runs: Runs, key: str) -> str:
    """The median of a figure, with half its range if there are several runs."""
    if not (measured := values(runs, key)):
        return ""
    middle = median(measured)
    text = number(middle)
    if len(measured) > 1 and middle > 0:
        text += f" ±{(max(measured) - min(measured)) / 2 / middle:.0%}"
    return text
