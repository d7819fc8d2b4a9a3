"""Times one engine on one workload."""

import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from tooling.bench.workloads import JVM, Workload
from tooling.shell import Command, ToolingError

SLOW = {("spark", "sliding"), ("spark", "state")}
# Short turns, since the machine changes speed within seconds.
MOST_PASSES_IN_A_TURN = 5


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
) -> list[Result]:
    """One turn: runs warm-up passes and timed ones in one process, and gives a result for each timed one.

    With a `probe`, it is that which reports the passes.
    """
    _, warm_up, timed = schedule(engine, workload, repeat)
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
    if any(checksum != rows[0][2] for _, _, checksum in rows):
        raise ToolingError(f"{engine} {workload.name}: the checksums of its passes disagree:\n{output}")
    return [
        Result(engine, workload.name, records, round(seconds, 9), peak_rss_mib, checksum)
        for records, seconds, checksum in rows[warm_up:]
    ]


def typical(passes: list[Result]) -> Result:
    """The pass of median speed, with the highest peak of memory of any."""
    middle = sorted(passes, key=lambda result: result.speed)[(len(passes) - 1) // 2]
    return replace(middle, peak_rss_mib=max(result.peak_rss_mib for result in passes))


class Schedule(NamedTuple):
    """How many processes run, and how many passes warm up and are timed in each."""

    turns: int
    warm_up: int
    timed: int


def schedule(engine: str, workload: Workload, repeat: int) -> Schedule:
    if workload.fixed_time:
        return Schedule(min(repeat, 3), 0, 1)
    if (engine, workload.name) in SLOW:
        return Schedule(1, 1, 1)
    if workload.name == "kafka-latency":
        return Schedule(1, 10, repeat)  # A JVM's tail shrinks for most of a minute.
    if engine in JVM:
        return Schedule(1, 3 if workload.binary == "kafka" else 4, repeat)  # The JIT takes several passes to settle.
    if engine == "kafka-streams" or not workload.targets:
        return Schedule(1, 1, repeat)  # The first has long passes, and the second nobody to take turns with.
    timed = min(workload.rust_repeats, MOST_PASSES_IN_A_TURN)
    return Schedule(repeat * workload.rust_repeats // timed, 1 + timed // 4, timed)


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
