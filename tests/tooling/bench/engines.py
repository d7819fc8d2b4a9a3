"""Builds each engine, and gives the command that runs it on `DATA_DIR WORKLOAD PASSES`."""

import os
import sys
from pathlib import Path

from tooling import downloads
from tooling.paths import ROOT
from tooling.shell import Command, run

PEERS = ROOT / "tests/peers"

FLINK = ["org.apache.flink:flink-clients:2.3.0", "org.slf4j:slf4j-simple:1.7.36"]
SPARK = [
    "org.apache.spark:spark-streaming_2.13:4.3.0",
    "org.scala-lang:scala-compiler:2.13.18",
    "com.fasterxml.jackson.core:jackson-core:2.21.2",  # To match Spark's databind; Maven would pick an older one.
]

OPENS = ["java.lang", "java.lang.invoke", "java.io", "java.net", "java.nio", "java.util", "java.util.concurrent"]
JAVA = [
    *["java", "-XX:+UseParallelGC", "-Xms6g", "-Xmx12g", "-Xmn3g", "-Xss16m"],
    *(["-XX:+UseTransparentHugePages"] if sys.platform == "linux" else []),  # As mimalloc does.
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in [*OPENS, "sun.nio.ch"]),
    *os.environ.get("JAVA_OPTS", "").split(),
]


def build(engine: str, folder: Path) -> Command:
    """Peers are built under `folder`."""
    match engine:
        case "ours" | "baseline":
            return [ours(), engine]
        case "timely" | "renoir":
            return [rust_peers(folder / "rust"), engine]
        case "flink":
            return flink(folder / "flink")
        case "spark":
            return spark(folder / "spark")
        case _:
            raise ValueError(engine)


def ours() -> Path:
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
    run("cargo", "build", "--profile", "bench", "-p", "streaming-benchmarks", "--bin", "bench", "--target-dir", target)
    return target / "release/bench"


def rust_peers(target: Path) -> Path:
    run("cargo", "build", "--release", "--target-dir", target, cwd=PEERS / "rust")
    return target / "release/peers"


def flink(classes: Path) -> Command:
    jars = downloads.class_path("flink", FLINK)
    compile_if_changed(["javac", "-cp", jars, "-proc:none"], PEERS / "flink/FlinkPeer.java", classes)
    logging = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
    return [*JAVA, logging, "-cp", f"{classes}:{jars}", "FlinkPeer"]


def spark(classes: Path) -> Command:
    jars = downloads.class_path("spark", SPARK)
    scalac = ["java", "-cp", jars, "scala.tools.nsc.Main", "-usejavacp"]
    compile_if_changed(scalac, PEERS / "spark/SparkPeer.scala", classes)
    logging = f"-Dlog4j2.configurationFile={PEERS}/spark/log4j2.properties"
    return [*JAVA, logging, "-cp", f"{classes}:{jars}", "org.apache.spark.streaming.SparkPeer"]


def compile_if_changed(compiler: list[str], source: Path, classes: Path) -> None:
    stamp, built_from = classes / "built-from", f"{compiler}\n{source.read_text()}"
    if not stamp.exists() or stamp.read_text() != built_from:
        classes.mkdir(parents=True, exist_ok=True)
        run(*compiler, "-nowarn", "-d", classes, source)
        stamp.write_text(built_from)
