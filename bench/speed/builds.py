"""The build configurations that the speed benchmark compares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ci.cpu import AUTOMATIC_TARGETS

LEVELS = ("O2", "O3")
# The kinds of portable build that can be compared with the baseline and -march builds. "plain"
# compares the baseline with itself, which gives the measurement error.
CANDIDATES = ("plain", "auto", "auto-relaxed", "profile-auto", "tune", "optimize", "target_clones")

_BASELINE_MARCH = {"x86-64": "x86-64", "aarch64": "armv8-a"}


@dataclass(frozen=True)
class BuildConfiguration:
    kind: str
    level: str
    march: str
    flags: tuple[str, ...] = ()
    # The -march target of a non-portable whole-program build, or None.
    whole_program: str | None = None
    # The targets of the `target_clones` attribute that is added to every function.
    clones: tuple[str, ...] = ()
    # The `--auto` targets, and other arguments of `cloneprune flags`.
    auto: tuple[str, ...] = ()
    auto_arguments: tuple[str, ...] = ()
    profiled: bool = False
    # The cloneprune command that creates the build's plan from the training input, or None.
    planner: Literal["tune", "optimize"] | None = None
    # Whether an output that differs from the baseline's is an error.
    preserves_output: bool = True

    @property
    def name(self) -> str:
        return f"{'profile-' * self.profiled}{self.kind}-{self.level}"


@dataclass(frozen=True)
class BuildComparison:
    """One result table: `candidate` against `baseline` and the whole-program `native_builds`."""

    candidate: BuildConfiguration
    baseline: BuildConfiguration
    # A whole-program build for each target that the host can run, oldest target first.
    native_builds: tuple[BuildConfiguration, ...]

    @property
    def builds(self) -> list[BuildConfiguration]:
        return [self.baseline, *self.native_builds, self.candidate]


def get_baseline_build(arch: str, level: str) -> BuildConfiguration:
    return BuildConfiguration("baseline", level, _BASELINE_MARCH[arch])


def create_comparisons(
    arch: str, runnable: Sequence[str], kinds: Sequence[str], levels: Sequence[str], is_exact: bool
) -> list[BuildComparison]:
    """Return a comparison for each of `levels` and `kinds`.

    `is_exact` disables floating-point contraction in the native builds.
    """
    native_builds = [_create_native_build(arch, target, is_exact) for target in runnable]
    tables = []
    for level in levels:
        baseline = get_baseline_build(arch, level)
        for candidate in [_create_candidate(arch, kind, baseline) for kind in kinds]:
            # PGO alone changes speed and size, so the reference builds use it if the candidate
            # does.
            reference, *natives = (
                replace(b, profiled=candidate.profiled) for b in (baseline, *native_builds)
            )
            tables.append(BuildComparison(candidate, reference, tuple(natives)))
    return tables


def _create_native_build(arch: str, target: str, is_exact: bool) -> BuildConfiguration:
    march = target if arch == "x86-64" else f"{_BASELINE_MARCH[arch]}+{target}"
    build = BuildConfiguration(target, "O3", march, whole_program=target)
    if is_exact:
        return replace(build, kind=f"{target}-exact", flags=("-ffp-contract=off",))
    return build


def _create_candidate(arch: str, kind: str, baseline: BuildConfiguration) -> BuildConfiguration:
    targets = AUTOMATIC_TARGETS[arch]
    auto = replace(baseline, kind="auto", auto=targets)
    clones = tuple(f"arch={target}" for target in targets) if arch == "x86-64" else targets
    return {
        "plain": baseline,
        "auto": auto,
        "auto-relaxed": replace(
            auto, kind=kind, auto_arguments=("--relaxed-fp",), preserves_output=False
        ),
        "profile-auto": replace(auto, profiled=True),
        "tune": replace(auto, kind=kind, planner="tune"),
        "optimize": replace(auto, kind=kind, planner="optimize"),
        "target_clones": replace(baseline, kind=kind, clones=clones, preserves_output=False),
    }[kind]
