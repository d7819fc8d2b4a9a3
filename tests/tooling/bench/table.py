"""The table of ratios."""

from tooling.bench.measure import Result
from tooling.bench.workloads import MEMORY_CEILING, Target, Workload

HEADER = ["workload", "against", "speed ratio", "first floor", "final floor", "goal", "reached", "memory"]
LEGEND = f"Ratios are ours to theirs. One of memory is against timely's peak, and should be at most {MEMORY_CEILING}."


def render(results: dict[Workload, dict[str, Result]]) -> str:
    """`results` holds each workload's results by engine."""
    rows = [row for workload, by_engine in results.items() for row in compare(workload, by_engine)]
    if not rows:
        return "No ratios: they need `ours` and another engine on the same workload."
    widths = [max(map(len, column)) for column in zip(HEADER, *rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in [HEADER, *rows]]
    return "\n".join([*lines, LEGEND])


def compare(workload: Workload, by_engine: dict[str, Result]) -> list[list[str]]:
    """A row for each other engine. The targets stand beside the one that they refer to."""
    ours = by_engine.get("ours")
    if ours is None:
        return []
    others = sorted((other for other in by_engine.values() if other is not ours), key=lambda other: -other.speed)
    by_rival = {
        next((other.engine for other in others if other.engine in target.against), None): target
        for target in workload.targets
    }
    rows = []
    for other in others:
        ratio = ours.speed / other.speed
        targets = target_cells(by_rival[other.engine], ratio) if other.engine in by_rival else [""] * 4
        memory = memory_cell(ours.peak_rss_mib / other.peak_rss_mib) if other.engine == "timely" else ""
        if workload.ceiling_mib is not None and other is others[0]:
            memory = ceiling_cell(ours.peak_rss_mib, workload.ceiling_mib)
        rows.append([workload.name, other.engine, f"{ratio:.2f}", *targets, memory])
    return rows


def target_cells(target: Target, ratio: float) -> list[str]:
    steps = {"first floor": target.first_floor, "final floor": target.final_floor, "goal": target.goal}
    reached = [name for name, step in steps.items() if step is not None and ratio >= step]
    figures = ["-" if step is None else f"{step:g}" for step in steps.values()]
    return [*figures, reached[-1] if reached else "NONE"]


def memory_cell(ratio: float) -> str:
    return f"{ratio:.2f}" + (" OVER" if ratio > MEMORY_CEILING else "")


def ceiling_cell(mib: int, ceiling: int) -> str:
    return f"{mib} of {ceiling} MiB" + (" OVER" if mib > ceiling else "")
