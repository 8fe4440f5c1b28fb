"""Apache Kafka's jars, and our own Java programs built against them."""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from harness.commands import Command, build
from harness.paths import CACHE

POM = Path(__file__).with_name("pom.xml")

# For a JVM that lives for seconds and shares a small machine.
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms32m", "-Xmx512m")

# The JVM reports SIGTERM even after an orderly shutdown.
SIGTERM_STATUS = 143


def jars(profile: str) -> Path:
    """The folder with the jars of one of the POM's profiles, resolved by Maven on first use."""

    def resolve(folder: Path) -> None:
        maven: Command = ["mvn", "--batch-mode", "--quiet", "-f", POM, "-P", profile]
        build([*maven, "dependency:copy-dependencies", f"-DoutputDirectory={folder}"])

    return _cached(f"jars-{profile}", [POM], resolve)


def kafka_classpath(profile: str = "kafka") -> str:
    """The class path of a profile: by default Kafka's broker, tools, clients, Connect, Streams."""
    return str(jars(profile) / "*")


def compile_java(source_folder: Path) -> Path:
    """Compiles a folder's Java files, with warnings as errors, and returns the class folder."""
    sources = sorted(source_folder.rglob("*.java"))

    def javac(folder: Path) -> None:
        options = ["--release", "17", "-Xlint:all", "-Werror", "-proc:none"]
        build(["javac", *options, "-cp", kafka_classpath(), "-d", folder, *sources])

    return _cached("classes", [POM, *sources], javac)


def java_command(
    main_class: str,
    *,
    source_folder: Path | None = None,
    jvm_options: Sequence[str] = (),
    profile: str = "kafka",
) -> list[str]:
    """The command that runs a class of Kafka's, or of `source_folder`, logging to stderr."""
    classpath = kafka_classpath(profile)
    if source_folder is not None:
        classpath += f":{compile_java(source_folder)}"
    logging = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return ["java", logging, *jvm_options, "-cp", classpath, main_class]


def _cached(kind: str, inputs: Sequence[Path], fill: Callable[[Path], None]) -> Path:
    """A folder named for the contents of `inputs`, which `fill` makes if it is missing."""
    digest = hashlib.sha256(b"\0".join(path.read_bytes() for path in inputs)).hexdigest()
    folder = CACHE / f"{kind}-{digest[:16]}"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        # Renamed into place, so that an interrupted build is never taken for a finished one.
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            staged = Path(scratch) / kind
            staged.mkdir()
            fill(staged)
            staged.rename(folder)
    return folder
