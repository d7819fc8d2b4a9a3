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
FLINK_KAFKA = [
    "org.apache.flink:flink-connector-kafka:5.0.0-2.2",
    "org.apache.flink:flink-clients:2.2.1",
    "org.apache.flink:flink-connector-base:2.2.1",
    "org.slf4j:slf4j-simple:1.7.36",
]
SPARK_KAFKA = [*SPARK, "org.apache.spark:spark-streaming-kafka-0-10_2.13:4.3.0", "org.slf4j:slf4j-api:2.0.17"]
KAFKA_STREAMS = ["org.apache.kafka:kafka-streams:4.4.0", "org.slf4j:slf4j-simple:1.7.36"]

OPENS = ["java.lang", "java.lang.invoke", "java.io", "java.net", "java.nio", "java.util", "java.util.concurrent"]
JAVA = [
    *["java", "-XX:+UseParallelGC", "-Xms6g", "-Xmx12g", "-Xmn3g", "-Xss16m"],
    *(["-XX:+UseTransparentHugePages"] if sys.platform == "linux" else []),  # As mimalloc does.
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in [*OPENS, "sun.nio.ch"]),
    *["--enable-native-access=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow"],  # Or every start warns.
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
    f"-Dlog4j2.configurationFile={PEERS}/spark/log4j2.properties",
    *os.environ.get("JAVA_OPTS", "").split(),
]


def build(engine: str, binary: str, folder: Path) -> Command:
    """The engine's program for the workloads that our `binary` runs. Peers are built under `folder`."""
    match engine, binary:
        case "ours" | "baseline", _:
            return [ours(binary), engine]
        case "timely" | "renoir", _:
            return [rust_peers(folder / "rust"), engine]
        case "flink", "bench":
            return java("FlinkPeer", ["flink/FlinkPeer.java"], downloads.class_path("flink", FLINK), folder)
        case "spark", "bench":
            return scala("SparkPeer", ["spark/SparkPeer.scala"], downloads.class_path("spark", SPARK), folder)
        case "flink", "kafka":
            return kafka_peer("FlinkKafka", downloads.class_path("flink-kafka", FLINK_KAFKA), folder)
        case "spark", "kafka":
            return kafka_peer("SparkKafka", downloads.class_path("spark-kafka", SPARK_KAFKA), folder)
        case "kafka-streams", "kafka":
            return kafka_peer("StreamsKafka", downloads.class_path("kafka-streams", KAFKA_STREAMS), folder)
        case _:
            raise ValueError(engine, binary)


def ours(binary: str) -> Path:
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
    run("cargo", "build", "--profile", "bench", "-p", "streaming-benchmarks", "--bin", binary, "--target-dir", target)
    return target / "release" / binary


def rust_peers(target: Path) -> Path:
    run("cargo", "build", "--release", "--target-dir", target, cwd=PEERS / "rust")
    return target / "release/peers"


def kafka_peer(main: str, jars: str, folder: Path) -> Command:
    return java(main, ["kafka/Jobs.java", f"kafka/{main}.java"], jars, folder)


def java(main: str, sources: list[str], jars: str, folder: Path) -> Command:
    """`sources` are paths in tests/peers."""
    compile_if_changed(["javac", "-cp", jars, "-proc:none"], sources, folder / main)
    return [*JAVA, "-cp", f"{folder / main}:{jars}", main]


def scala(main: str, sources: list[str], jars: str, folder: Path) -> Command:
    compile_if_changed(["java", "-cp", jars, "scala.tools.nsc.Main", "-usejavacp"], sources, folder / main)
    return [*JAVA, "-cp", f"{folder / main}:{jars}", f"org.apache.spark.streaming.{main}"]


def compile_if_changed(compiler: list[str], sources: list[str], classes: Path) -> None:
    paths = [PEERS / source for source in sources]
    stamp, built_from = classes / "built-from", "\n".join([str(compiler), *(path.read_text() for path in paths)])
    if not stamp.exists() or stamp.read_text() != built_from:
        classes.mkdir(parents=True, exist_ok=True)
        run(*compiler, "-nowarn", "-d", classes, *paths)
        stamp.write_text(built_from)
