"""The workloads, who runs them, and how fast we should be. tests/peers/README.md defines their work."""

from dataclasses import dataclass

HAND_TUNED = ("timely", "renoir")
JVM = ("flink", "spark")
ENGINES = ("ours", "baseline", *HAND_TUNED, *JVM, "kafka-streams")

# The most that our peak memory may be, as a multiple of timely's.
MEMORY_CEILING = 1.1


@dataclass(frozen=True)
class Target:
    """Floors and goals are our speed divided by that of the fastest engine in `against`."""

    against: tuple[str, ...]
    first_floor: float | None
    final_floor: float
    goal: float


@dataclass(frozen=True)
class Workload:
    name: str
    targets: tuple[Target, ...]
    also_on: tuple[str, ...] = ()
    # A pass lasts a set time, so each engine gets through its own number of records.
    fixed_time: bool = False
    # Our binary in tests/benchmarks, which also chooses the peers' programs in engines.py.
    binary: str = "bench"
    # The most that our peak memory may be.
    ceiling_mib: int | None = None
    # A Rust engine's pass is so short that it takes this many times the passes to outlast a burst of noise.
    rust_repeats: int = 1

    @property
    def engines(self) -> tuple[str, ...]:
        return ("ours", *(engine for target in self.targets for engine in target.against), *self.also_on)


KAFKA_DRAIN = (Target((*JVM, "kafka-streams"), None, 1.5, 3), Target(("baseline",), None, 0.7, 0.95))
KAFKA_LATENCY = (Target(("flink", "kafka-streams"), None, 1, 2),)
NEXMARK = (Target(("renoir",), None, 1, 2),)

WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("seed", (Target(HAND_TUNED, 0.9, 0.95, 1.2),), also_on=JVM, rust_repeats=40),
        Workload("wordcount", (Target(HAND_TUNED, 1.1, 1.5, 2),), also_on=JVM, rust_repeats=3),
        Workload("sliding", (Target(HAND_TUNED, 1, 1.3, 2),), also_on=JVM, rust_repeats=5),
        Workload("state", (Target(HAND_TUNED, 1, 1.5, 2),), also_on=JVM, rust_repeats=3),
        Workload("ysb", (Target(HAND_TUNED, None, 1.2, 2),), also_on=JVM, rust_repeats=3),
        Workload("tick", (Target(("spark",), 100, 300, 1000),)),
        Workload("checkpointed", (Target(("baseline",), 0.7, 0.85, 0.95),), fixed_time=True),
        Workload("recovery", (Target(("baseline",), 0.5, 1, 2),)),
        Workload("cluster", (Target(("baseline",), 0.5, 0.7, 0.9),), rust_repeats=3),
        Workload("kafka-wordcount", KAFKA_DRAIN, binary="kafka", ceiling_mib=300),
        Workload("kafka-ysb", KAFKA_DRAIN, binary="kafka", ceiling_mib=300),
        Workload("kafka-latency", KAFKA_LATENCY, binary="kafka", ceiling_mib=300),
        Workload("kafka-produce", (Target(("baseline",), None, 0.5, 1),), binary="kafka"),
        *(Workload(f"nexmark-q{n}", NEXMARK, binary="nexmark", rust_repeats=3) for n in (3, 5, 7, 8)),
        *(Workload(f"nexmark-q{n}", (), binary="nexmark") for n in (0, 1, 2, 4, 6, 11, 12)),
    )
}
