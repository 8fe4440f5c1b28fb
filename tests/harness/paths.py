"""Where the repository is, and where the harness keeps what it builds."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / "target"
CACHE = TARGET / "harness"
