"""Room on a real disk for the servers under test."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.paths import CACHE
from harness.server import Server

MIN_FREE_BYTES = 8 << 30


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A new folder, which goes when the block ends."""
    CACHE.mkdir(parents=True, exist_ok=True)
    # Not the system's temporary folder, which may be in memory, where fsync is free.
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        yield Path(folder)


def require_room() -> None:
    """Exits if another run might fill the disk."""
    if shutil.disk_usage(CACHE).free < MIN_FREE_BYTES:
        sys.exit(f"less than {MIN_FREE_BYTES >> 30} GiB is free under {CACHE}")


@contextmanager
def logs_on_failure(*servers: Server) -> Iterator[None]:
    """Prints the end of each server's log if the block fails, before its folder goes."""
    try:
        yield
    except Exception:
        for server in servers:
            print(f"--- {server.stderr_path}\n{server.log_tail()}", file=sys.stderr)
        raise
