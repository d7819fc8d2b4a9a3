"""The workloads, who runs them, and how fast we should be. tests/peers/README.md defines their work."""

from dataclasses import dataclass

HAND_TUNED = ("timely", "renoir")
JVM = ("flink", "spark")
ENGINES = ("ours", "baseline", *HAND_TUNED, *JVM)

# The most that our peak memory may be, as a multiple of timely's.
MEMORY_CEILING = 1.1


@dataclass(frozen=True)
class Workload:
    """Floors and goals are our speed divided by that of the fastest engine in `against`."""

    name: str
    against: tuple[str, ...]
    first_floor: float | None
    final_floor: float
    goal: float
    also_on: tuple[str, ...] = ()
    # Runs once for a set time, so each engine gets through its own number of records.
    fixed_time: bool = False

    @property
    def engines(self) -> tuple[str, ...]:
        return ("ours", *self.against, *self.also_on)


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("seed", HAND_TUNED, 0.9, 0.95, 1.2, also_on=JVM),
        Workload("wordcount", HAND_TUNED, 1.1, 1.5, 2, also_on=JVM),
        Workload("sliding", HAND_TUNED, 1, 1.3, 2, also_on=JVM),
        Workload("state", HAND_TUNED, 1, 1.5, 2, also_on=JVM),
        Workload("ysb", HAND_TUNED, None, 1.2, 2, also_on=JVM),
        Workload("tick", ("spark",), 100, 300, 1000),
        Workload("checkpointed", ("baseline",), 0.7, 0.85, 0.95, fixed_time=True),
        Workload("recovery", ("baseline",), 0.5, 1, 2),
        Workload("cluster", ("baseline",), 0.5, 0.7, 0.9),
        # Beside a plain loop on one thread.
        *(Workload(name, ("baseline",), None, 0.5, 1) for name in ("tumbling", "join", "lookup", "lookup-small")),
    )
}
