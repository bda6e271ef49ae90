"""The options of `cloneprune optimize`."""

from dataclasses import dataclass

from cloneprune.toolchain.flags import OptionValues
from cloneprune.tune.tuner import DEFAULT_FIRST_RUN_TIMEOUT
from cloneprune.tune.workload import Workload


@dataclass(frozen=True)
class Settings:
    build_command: str
    workloads: list[Workload]
    plan_path: str
    # The value of --auto; None for the architecture's usual targets.
    targets: str | None
    # The values of --keep, --drop and the floating-point options, for the tuning build.
    filter_options: OptionValues
    budget_fraction: float | None
    time_limit: float | None
    compares_output: bool
    compares_native: bool
    # Whether two runs of the workload must never overlap.
    alternates: bool

    @property
    def first_run_timeout(self) -> float:
        return self.time_limit or DEFAULT_FIRST_RUN_TIMEOUT
