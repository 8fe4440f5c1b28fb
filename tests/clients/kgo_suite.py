"""franz-go's own tests of its `kgo` package, at the version that franz/go.mod names."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable

from drivers.program import SOURCES
from harness.commands import CommandError, run

PACKAGE = "github.com/twmb/franz-go/pkg/kgo"
RECORDS = 20_000

NOT_RUN = {
    "TestSCRAMAuth": "needs SCRAM",
    "TestSCRAMAuthBadCredentials": "needs SCRAM",
    "TestShareGroup": "needs share groups",
    "TestShareGroupETL": "needs share groups",
    "TestShareGroupAckOnClose": "needs share groups",
    "TestShareGroupOffsetsAdmin": "needs share groups",
    "TestConsumeRegexShareSkipsInternal": "needs share groups",
}

# These skip themselves against Apache Kafka too. Any other skip means that the broker lacks an API.
SKIP_THEMSELVES = {
    "TestOAuthAuth": "needs a second listener, with SASL OAUTHBEARER",
    "TestIssueProduceBrokerTooOldFailsRecords": "needs a broker that does not list Produce v2",
}

# What the ETL tests log when they give up on their checks and pass regardless.
UNCHECKED = "skipping validation"


def go_test(bootstrap: str) -> str:
    """The events of a run of the suite, one JSON object a line, whether it passed or not."""
    settings = [f"KGO_SEEDS={bootstrap}", "KGO_TEST_RF=1", f"KGO_TEST_RECORDS={RECORDS}"]
    # Most of the tests wait more than they work, so more run at once than there are cores.
    flags = ["-json", "-count=1", "-vet=off", "-parallel=8", "-timeout=8m"]
    skip = f"-skip=^({'|'.join(NOT_RUN)})$"
    command = ["env", *settings, "KGO_LOG_LEVEL=none", "go", "test", *flags, skip, PACKAGE]
    try:
        return run(command, cwd=SOURCES / "franz", timeout_s=900)
    except CommandError as error:
        print(error.stderr)
        return error.stdout


def check_kgo_suite(bootstrap: str, report: Callable[[str], None]) -> None:
    """Runs the suite, reports its counts, and asserts that all that should pass does."""
    outcomes: dict[str, str] = {}
    output = defaultdict(list)
    for event in map(json.loads, go_test(bootstrap).splitlines()):
        test = event.get("Test", PACKAGE)
        if event["Action"] in ("run", "pass", "fail", "skip"):
            outcomes[test] = event["Action"]
        output[test].append(event.get("Output", ""))

    counts = Counter(outcome for test, outcome in outcomes.items() if "/" not in test)
    report(f"kgo: {dict(counts)}, and {len(NOT_RUN)} not run")

    wrong = [
        f"--- {test}: {outcome}\n{''.join(output[test][-40:])}"
        for test, outcome in outcomes.items()
        if (outcome != "pass" and not (outcome == "skip" and test in SKIP_THEMSELVES))
        or UNCHECKED in "".join(output[test])
    ]
    assert not wrong, "\n".join(wrong)
    for test in (PACKAGE, "TestGroupETL", "TestTxnEtl"):
        assert outcomes.get(test) == "pass", "".join(output[PACKAGE][-40:])
