"""Times this library and its peers side by side, making the data and fetching the peers if they are missing.

Prints a JSON line per engine and workload on standard output, and a table of ratios on standard error.
Fails if checksums disagree.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable, Collection
from contextlib import nullcontext
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

from tooling import downloads
from tooling.bench import chart, engines, kafka, table
from tooling.bench.measure import Result, measure, schedule, typical
from tooling.bench.workloads import ENGINES, WORKLOADS, Workload
from tooling.shell import Command, ToolingError, orderly_exit, run, say


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", metavar="DATA_DIR", type=Path, help="holds the input, and the peers' builds")
    parser.add_argument("--engines", metavar="a,b", type=some_of(ENGINES), default=ENGINES, help=", ".join(ENGINES))
    parser.add_argument(
        "--workloads", metavar="a,b", type=some_of(WORKLOADS), default=WORKLOADS, help=", ".join(WORKLOADS)
    )
    parser.add_argument("--repeat", metavar="N", type=int, default=3, help="timed passes (default: 3)")
    parser.add_argument("--chart", metavar="FILE", type=Path, help="draws the ratios to the peers there, as SVG")
    args = parser.parse_args()
    if args.repeat < 1:
        parser.error("--repeat must be at least 1")
    workloads = [WORKLOADS[name] for name in args.workloads]
    plan = [(workload, engine) for workload in workloads for engine in args.engines if engine in workload.engines]
    if not plan:
        parser.error("none of these engines runs any of these workloads")
    with orderly_exit():
        results = execute(plan, args.data.resolve(), args.repeat)
    say(table.render(results))
    if args.chart:
        args.chart.write_text(chart.render(results))


def some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = list(dict.fromkeys(text.split(",")))
        if not set(names) <= set(known):
            raise argparse.ArgumentTypeError(f"choose from {','.join(known)}")
        return names

    return parse


def execute(plan: list[tuple[Workload, str]], data: Path, repeat: int) -> dict[Workload, dict[str, Result]]:
    if not (data / "events.jsonl").is_file():
        say(f"making the input in {data}")
        # In a process of its own, since a child's peak memory starts from its parent's.
        run("env", f"GCIDE={downloads.dictionary()}", sys.executable, engines.PEERS / "make-data", data)

    commands = {}
    for engine, binary in dict.fromkeys((engine, workload.binary) for workload, engine in plan):
        say(f"building {engine} for `{binary}`")
        commands[engine, binary] = engines.build(engine, binary, data / "build")
    os.sync()  # Or the first engine would run beside the writing of the builds.

    results: dict[Workload, dict[str, Result]] = {}
    for binary, steps in groupby(plan, lambda step: step[0].binary):
        # Even an idle broker would disturb the other workloads.
        with kafka.stage(engines.ours(binary)) if binary == "kafka" else nullcontext() as stage:
            for workload, own in groupby(steps, lambda step: step[0]):
                entrants = {engine: commands[engine, binary] for _, engine in own}
                results[workload] = contest(workload, entrants, data, repeat, stage)
    return results


def contest(
    workload: Workload, commands: dict[str, Command], data: Path, repeat: int, stage: kafka.Stage | None
) -> dict[str, Result]:
    """The engines take turns, so that a slow stretch of the machine falls on all of them."""
    if stage and workload.name == "kafka-latency":
        # The broker takes over a minute to compile its code for transactions, which the first engine would pay for.
        engine, command = next(iter(commands.items()))
        measure(engine, command, data, workload, repeat, stage.prepare(workload.name, "warm-up", data))
    passes: dict[str, list[Result]] = {engine: [] for engine in commands}
    turns = {engine: schedule(engine, workload, repeat).turns for engine in commands}
    for turn in range(max(turns.values())):
        for engine in (engine for engine in commands if turn < turns[engine]):
            probe = stage.prepare(workload.name, engine, data) if stage else None
            passes[engine] += measure(engine, commands[engine], data, workload, repeat, probe)
            for earlier, *_ in filter(None, passes.values()):
                require_same_work(workload, earlier, passes[engine][-1])
    results = {engine: typical(own) for engine, own in passes.items()}
    for result in results.values():
        print(json.dumps(asdict(result)), flush=True)
    return results


def require_same_work(workload: Workload, a: Result, b: Result) -> None:
    one_only_reads = workload.name in kafka.DRAINS and (a.engine == "baseline") != (b.engine == "baseline")
    if a.checksum != b.checksum and not one_only_reads:
        raise ToolingError(f"{workload.name}: the checksum is {a.checksum} on {a.engine}, {b.checksum} on {b.engine}")
    if a.records != b.records and not workload.fixed_time:
        raise ToolingError(f"{workload.name}: {a.records} records on {a.engine}, {b.records} on {b.engine}")
