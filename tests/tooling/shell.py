"""Running other programs, and reporting what went wrong. Standard output is kept for results."""

import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tooling.paths import ROOT

Command = Sequence[str | Path]


class ToolingError(Exception):
    """A failure whose message says enough without a traceback."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(*command: str | Path, cwd: Path = ROOT) -> None:
    """Runs a program that prepares something, and shows its output only if it fails."""
    done = subprocess.run(
        command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    if done.returncode != 0:
        output = done.stdout.decode(errors="replace")[-5000:]
        raise ToolingError(f"`{shlex.join(map(str, command))}` exited with status {done.returncode}:\n{output}")


@contextmanager
def orderly_exit() -> Iterator[None]:
    """Turns signals into exceptions, so that clean-up runs, and expected failures into a message and a status."""
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _frame: sys.exit(128 + number))
    try:
        yield
    except (ToolingError, OSError) as error:
        sys.exit(f"error: {error}")
