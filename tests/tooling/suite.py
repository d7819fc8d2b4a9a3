"""Sets up what is missing and runs every check. A failed step does not stop the later ones, but fails the run."""

import argparse
import os
import shlex
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tooling import downloads, links
from tooling.paths import CACHE, ROOT
from tooling.servers.kafka import Kafka
from tooling.servers.postgres import Postgres
from tooling.servers.s3 import S3
from tooling.servers.server import running
from tooling.shell import ToolingError, orderly_exit, say


def steps(suite: Suite) -> None:
    python = shlex.join(python_files())
    suite.run("cargo fmt --all --check")
    suite.run("cargo fmt --check --manifest-path tests/peers/rust/Cargo.toml")
    suite.run("cargo clippy --workspace --all-targets --all-features -- -D warnings")
    suite.run(f"ruff check --no-cache --config tests/tooling/ruff.toml {python}")
    suite.run(f"ruff format --check --no-cache --config tests/tooling/ruff.toml {python}")
    suite.run(f"mypy --strict --config-file tests/tooling/mypy.ini {python}")

    with running(Kafka), running(Postgres), running(S3):
        suite.run("cargo test --workspace --all-features --lib --bins --tests --no-fail-fast -- --include-ignored")
        suite.run("cargo test --workspace --all-features --doc")

    for layout in ("--threads 1", "--threads 2", "--threads 7", "--processes 3"):
        suite.run(f"tests/conformance/check -- cargo run -q --all-features --bin conformance -- {layout}")

    suite.run("env RUSTDOCFLAGS=-Dwarnings cargo doc --no-deps --all-features -p streaming-core")

    # Before the build, which creates any chapter that is missing.
    suite.expect_none("broken links", links.problems(ROOT / "README.md", ROOT / "book/src"))
    suite.run("mdbook build book")


class Suite:
    def __init__(self) -> None:
        self.failed: list[str] = []

    def run(self, command: str) -> None:
        with self._step(command):
            subprocess.run(shlex.split(command), cwd=ROOT, stdin=subprocess.DEVNULL, check=True)

    def expect_none(self, name: str, problems: Iterator[str]) -> None:
        with self._step(f"no {name}"):
            if found := list(problems):
                raise ToolingError("\n".join(found))

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        say(f"\n==> {name}")
        began = time.monotonic()
        try:
            yield
        except (subprocess.CalledProcessError, ToolingError, OSError) as error:
            say(f"FAILED: {error}")
            self.failed.append(name)
        else:
            say(f"ok, in {time.monotonic() - began:.1f} s")


def python_files() -> list[str]:
    """Every Python file that Git does not ignore, including scripts with no extension."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    return sorted(name for name in names if (ROOT / name).is_file() and is_python(ROOT / name))


def is_python(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix == ".py" or file.readline(100).startswith(b"#!/usr/bin/env python")


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with orderly_exit():
        os.environ["PATH"] = f"{downloads.linters()}:{downloads.mdbook()}:{os.environ['PATH']}"
        os.environ["MYPY_CACHE_DIR"] = str(CACHE / "mypy")
        suite = Suite()
        steps(suite)
        if suite.failed:
            raise ToolingError("\n  ".join(["these steps failed:", *suite.failed]))
        say("\nEvery step passed.")
