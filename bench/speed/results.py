"""The raw results of the speed benchmark, stored as one JSON file per program and build."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class BuildCost:
    code_bytes: int
    # The CPU time of the compiler processes.
    compile_seconds: float


@dataclass(frozen=True)
class SearchCost:
    """What `cloneprune tune` or `cloneprune optimize` spent on creating a plan."""

    # The CPU time of the compiler processes in all builds, including the final one.
    compile_seconds: float
    # The time outside the builds.
    timing_wall_seconds: float
    timing_cpu_seconds: float
    reported_speedup: float | None = None


@dataclass(frozen=True)
class RunSamples:
    """The runs of one executable on one dispatch path."""

    # For each round: the CPU time in seconds, or the instruction count.
    costs: list[float]
    # The distinct outputs, sorted.
    checksums: list[str]


@dataclass(frozen=True)
class Timing:
    """Runs of several builds on one input. Their samples with equal indices ran concurrently."""

    plain: RunSamples
    # By -march target and by dispatch path, oldest target first.
    natives: dict[str, RunSamples]
    paths: dict[str, RunSamples]


@dataclass(frozen=True)
class ComparisonResult:
    """A candidate build of one program, measured against the plain and native builds."""

    # The output of `git describe` at the time of the measurement.
    revision: str
    # A digest of the executables and the run parameters. `timings` is valid while it is unchanged.
    timing_key: str
    plain: BuildCost
    natives: dict[str, BuildCost]
    candidate: BuildCost
    # By input: MEASURED_INPUT, and also TRAINING_INPUT if the candidate has a `search`.
    timings: dict[str, Timing]
    search: SearchCost | None = None


@dataclass(frozen=True)
class ComparisonFailure:
    error: str


type StoredResult = ComparisonResult | ComparisonFailure


@dataclass(frozen=True)
class ResultStore:
    directory: Path

    def save_result(self, program: str, build: str, result: StoredResult) -> None:
        path = self._get_path(program, build)
        path.parent.mkdir(parents=True, exist_ok=True)
        # The rename keeps an interrupted run from leaving a truncated file.
        temporary_path = path.with_suffix(".tmp")
        temporary_path.write_text(json.dumps(asdict(result), indent=2) + "\n")
        temporary_path.replace(path)

    def load_result(self, program: str, build: str) -> StoredResult | None:
        path = self._get_path(program, build)
        if not path.exists():
            return None
        document = json.loads(path.read_text())
        if "error" in document:
            return ComparisonFailure(**document)
        return ComparisonResult(
            document["revision"],
            document["timing_key"],
            BuildCost(**document["plain"]),
            {target: BuildCost(**cost) for target, cost in document["natives"].items()},
            BuildCost(**document["candidate"]),
            {
                input_name: Timing(
                    RunSamples(**timing["plain"]),
                    {target: RunSamples(**runs) for target, runs in timing["natives"].items()},
                    {target: RunSamples(**runs) for target, runs in timing["paths"].items()},
                )
                for input_name, timing in document["timings"].items()
            },
            document["search"] and SearchCost(**document["search"]),
        )

    def _get_path(self, program: str, build: str) -> Path:
        return self.directory / program / f"{build}.json"
