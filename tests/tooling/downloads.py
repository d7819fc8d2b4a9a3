"""Tools and libraries, fetched once by their usual package managers and kept outside the checkout."""

import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from tooling.paths import CACHE
from tooling.shell import ToolingError, run, say

MDBOOK = "0.5"
SEAWEEDFS = "4.18"
LINTERS = ["ruff==0.17.8", "mypy==2.5.0"]
COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"


def cached(name: str, versions: list[str], fetch: Callable[[Path], None]) -> Path:
    """Returns a folder that `fetch` has filled, now or earlier. Other versions get another folder."""
    folder = CACHE / f"{name}-{hashlib.sha256(' '.join(versions).encode()).hexdigest()[:8]}"
    # A mark and not a rename, because environments cannot be moved once they are made.
    whole = folder / ".whole"
    CACHE.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Tests start servers in parallel.
        if not whole.exists():
            say(f"fetching {name} into {folder}")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fetch(folder)
            whole.touch()
    return folder


def class_path(name: str, artifacts: list[str]) -> str:
    """Maven artifacts, each given as `group:artifact:version`, with all that they need to run."""
    template = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
    dependencies = "".join(template.format(*artifact.split(":")) for artifact in artifacts)

    def fetch(folder: Path) -> None:
        (folder / "pom.xml").write_text(
            f"<project><modelVersion>4.0.0</modelVersion><groupId>streaming</groupId><artifactId>{name}</artifactId>"
            f"<version>0</version><dependencies>{dependencies}</dependencies></project>"
        )
        run("mvn", "-B", "-q", COPY_DEPENDENCIES, "-DincludeScope=runtime", "-DoutputDirectory=jars", cwd=folder)

    return str(cached(name, artifacts, fetch) / "jars/*")


def mdbook() -> Path:
    """The folder that holds `mdbook`."""

    def fetch(folder: Path) -> None:
        if shutil.which("micromamba"):  # Seconds, where compiling takes minutes.
            run("micromamba", "create", "-y", "-p", folder / "env", "-c", "conda-forge", f"mdbook={MDBOOK}")
        else:
            run("cargo", "install", "--locked", "--root", folder / "env", f"mdbook@^{MDBOOK}")

    return cached("mdbook", [MDBOOK], fetch) / "env/bin"


def seaweedfs() -> Path:
    """The folder that holds `weed`."""
    if installed := shutil.which("weed"):
        return Path(installed).parent

    def fetch(folder: Path) -> None:
        if not shutil.which("micromamba"):
            raise ToolingError("`weed` not found: install SeaweedFS, or micromamba, which fetches it")
        run("micromamba", "create", "-y", "-p", folder / "env", "-c", "conda-forge", f"seaweedfs={SEAWEEDFS}")

    return cached("seaweedfs", [SEAWEEDFS], fetch) / "env/bin"


def linters() -> Path:
    """The folder that holds `ruff` and `mypy`."""

    def fetch(folder: Path) -> None:
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin/pip", "install", *LINTERS)

    return cached("linters", [sys.version, *LINTERS], fetch) / "bin"


def dictionary() -> Path:
    """The GCIDE dictionary, which is the benchmarks' text."""
    installed = "usr/share/dictd/gcide.dict.dz"
    given = Path(os.environ.get("GCIDE", f"/{installed}")).resolve()
    if given.is_file() or "GCIDE" in os.environ or not shutil.which("apt-get"):
        return given

    def fetch(folder: Path) -> None:
        # With package lists of its own, apt needs no root.
        (folder / "lists/partial").mkdir(parents=True)
        apt = ["apt-get", "-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}/lists"]
        run(*apt, "update")
        run(*apt, "download", "dict-gcide", cwd=folder)
        run("dpkg-deb", "--extract", *folder.glob("*.deb"), folder)
        shutil.rmtree(folder / "lists")

    return cached("gcide", [], fetch) / installed
