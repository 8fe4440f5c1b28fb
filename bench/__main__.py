"""Runs a suite of benchmarks and prints Markdown tables."""

import argparse
import re
from collections.abc import Iterable

from bench import keys, side_by_side
from bench.cluster import suite as cluster
from bench.workloads import WORKLOADS

# The options that each suite takes, with their defaults.
SUITES: dict[str, dict[str, object]] = {
    "side-by-side": {"runs": 3, "seconds": 5, "only": "", "broker": None},
    "cluster": {"runs": 1, "seconds": 6, "only": ""},
    "keys": {"keys": 50_000_000},
}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument(
        "--suite",
        choices=SUITES,
        default="side-by-side",
        help="side-by-side (the default): one node beside Apache Kafka; "
        "cluster: brokers on FoundationDB and a store with S3's latency; "
        "keys: key compaction of a large topic",
    )
    parser.add_argument("--runs", type=int, help=f"runs of each workload ({defaults('runs')})")
    parser.add_argument("--seconds", type=float, help=f"length of a run ({defaults('seconds')})")
    parser.add_argument(
        "--only",
        metavar="PATTERN",
        help=f"a regular expression for some of: {', '.join(w.name for w in WORKLOADS)}; "
        f"or in the cluster suite, of: {', '.join(cluster.WORKLOADS)}",
    )
    parser.add_argument("--broker", choices=["kafka", "wings"], help="measure just this one")
    parser.add_argument("--keys", type=int, help=f"distinct keys ({defaults('keys')})")
    return parser


def defaults(option: str) -> str:
    """An option's default in each suite that takes it."""
    each = (f"{taken[option]} in {suite}" for suite, taken in SUITES.items() if option in taken)
    return f"default: {', '.join(each)}"


def parse_options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """The suite and its options, with the suite's defaults for those that were not given."""
    given = {name: value for name, value in vars(parser.parse_args()).items() if value is not None}
    suite = given.pop("suite")
    for name, value in given.items():
        if name not in SUITES[suite]:
            parser.error(f"--{name} is not an option of the {suite} suite")
        if not isinstance(value, str) and value <= 0:
            parser.error(f"--{name} must be positive")
    return argparse.Namespace(suite=suite, **SUITES[suite] | given)


def main() -> None:
    parser = make_parser()
    options = parse_options(parser)

    def chosen(names: Iterable[str]) -> list[str]:
        if not (matching := [name for name in names if re.search(options.only, name)]):
            parser.error(f"no workload matches {options.only!r}")
        return matching

    if options.suite == "keys":
        print(keys.run(options.keys))
    elif options.suite == "cluster":
        print(cluster.run(chosen(cluster.WORKLOADS), options.runs, options.seconds))
    else:
        names = chosen(workload.name for workload in WORKLOADS)
        workloads = [workload for workload in WORKLOADS if workload.name in names]
        print(side_by_side.run(workloads, options.runs, options.seconds, options.broker))


if __name__ == "__main__":
    main()
