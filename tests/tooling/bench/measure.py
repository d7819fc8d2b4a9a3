"""Times one engine on one workload."""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tooling.bench.workloads import JVM, Workload
from tooling.shell import Command, ToolingError

SLOW = {("spark", "sliding"), ("spark", "state")}


@dataclass(frozen=True)
class Result:
    engine: str
    workload: str
    records: int
    seconds: float
    peak_rss_mib: int
    checksum: list[int]

    @property
    def speed(self) -> float:
        return self.records / self.seconds


def measure(
    engine: str, command: Command, data: Path, workload: Workload, repeat: int, probe: Command | None
) -> Result:
    """Runs the warm-up passes and the timed passes in one process. With a `probe`, it is that which reports them."""
    warm_up, timed = passes(engine, workload, repeat)
    count = str(warm_up + timed)
    status, output, peak_rss_mib = observe([*command, data, workload.name, count], probe and [*probe, count])
    try:
        rows = [parse(line) for line in output.splitlines()]
    except ValueError:
        rows = []
    if status != 0 or len(rows) != warm_up + timed:
        raise ToolingError(
            f"{engine} {workload.name}: expected {warm_up + timed} lines of `records seconds checksum..` "
            f"and status 0, but got status {status} after:\n{output}"
        )
    records, seconds, checksums = zip(*rows, strict=True)
    if any(checksum != checksums[0] for checksum in checksums):
        raise ToolingError(f"{engine} {workload.name}: the checksums of its passes disagree:\n{output}")
    median = round(statistics.median(seconds[warm_up:]), 9)
    return Result(engine, workload.name, records[0], median, peak_rss_mib, checksums[0])


def passes(engine: str, workload: Workload, repeat: int) -> tuple[int, int]:
    """How many passes warm up, and how many are timed."""
    if workload.fixed_time:
        return 0, 1
    if (engine, workload.name) in SLOW:
        return 1, 1
    if workload.name == "kafka-latency":
        return 10, repeat  # A JVM's tail, the broker's too, shrinks for most of a minute.
    if workload.binary == "kafka":
        return (3 if engine in JVM else 1), repeat  # One pass of Kafka Streams is as long as three of the others.
    if engine in JVM:
        return 4, repeat  # The JIT takes several short passes to settle.
    return workload.rust_repeats, repeat * workload.rust_repeats


def parse(line: str) -> tuple[int, float, list[int]]:
    records, seconds, *checksum = line.split()
    return int(records), float(seconds), [int(term) for term in checksum]


def observe(command: Command, probe: Command | None) -> tuple[int, str, int]:
    """Runs the command in a scratch folder. Returns its exit status, its output and its peak memory in MiB.

    With a `probe`, the command is killed when that ends, and the status and the output are the probe's.
    """
    with tempfile.TemporaryDirectory() as scratch:
        if command[0] == "java":
            command = ["java", f"-Djava.io.tmpdir={scratch}", *command[1:]]
        env = {**os.environ, "SPARK_LOCAL_IP": "127.0.0.1", "TMPDIR": scratch}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=scratch, env=env) as child:
            try:
                assert child.stdout is not None
                probed = subprocess.run(probe, stdout=subprocess.PIPE, text=True, check=False) if probe else None
                if probed:
                    os.kill(child.pid, signal.SIGKILL)
                output = probed.stdout if probed else child.stdout.read()
                _, status, usage = os.wait4(child.pid, 0)
            except BaseException:
                child.kill()
                raise
    code = probed.returncode if probed else os.waitstatus_to_exitcode(status)
    return code, output, usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
