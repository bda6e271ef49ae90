"""Compiles two versions of each kernel, then estimates and times both."""

from dataclasses import dataclass
from pathlib import Path

from bench.kernels.generate import SHAPES, BenchmarkKernel, generate_kernel
from bench.process import get_plugin_flags, run_command
from cloneprune.code.cost import estimate_cost, estimate_short_loop_cost
from cloneprune.formats.record import CompiledFunction
from cloneprune.formats.report import list_report_paths, read_reports

_V3_FLAGS = "-O3 -march=x86-64-v3"
# (original flags, clone flags) by name. The unlimited cost model makes many kernels slower.
OPTION_PAIRS = {
    "from -O2": ("-O2", _V3_FLAGS),
    "from -O3": ("-O3", _V3_FLAGS),
    "forced": ("-O2", f"{_V3_FLAGS} -fvect-cost-model=unlimited -mtune=skylake"),
}
_VERSIONS = ("original", "clone")
# Code alignment is fixed so that code layout does not affect the timings.
_COMMON_FLAGS = (
    "-falign-functions=64 -falign-loops=64 -ffp-contract=off -fno-math-errno -fno-ipa-icf -w"
)


@dataclass(frozen=True)
class TimeRatio:
    """The ratio of a clone's run time to its original's."""

    estimated: float
    measured: float


@dataclass(frozen=True)
class KernelMeasurement:
    name: str
    shape: str
    pairing: str
    long: TimeRatio
    short: TimeRatio


def get_option_pair_name(seed: int) -> str:
    return list(OPTION_PAIRS)[seed // len(SHAPES) % len(OPTION_PAIRS)]


def build_driver(cc: str, seeds: range, directory: Path) -> None:
    """Build the executable `driver` in `directory`, with reports that record every version."""
    flags = get_plugin_flags(cc, ["--report", directory / "reports", "--record", "*"])
    kernels = {seed: generate_kernel(seed) for seed in seeds}
    (directory / "kernels.h").write_text("".join(map(_format_table_row, kernels.values())))
    objects = []
    for index, (pairing, options) in enumerate(OPTION_PAIRS.items()):
        sources = [
            kernel.source
            for seed, kernel in kernels.items()
            if get_option_pair_name(seed) == pairing
        ]
        for version, level in zip(_VERSIONS, options, strict=True):
            path = directory / f"{version}{index}.c"
            prelude = f"#include <stdint.h>\n#define VERSION(name) {version}_##name\n"
            path.write_text(prelude + "".join(sources))
            run_command(
                [cc, *level.split(), *_COMMON_FLAGS.split(), *flags, "-c", path], cwd=directory
            )
            objects.append(path.with_suffix(".o"))
    driver = Path(__file__).with_name("driver.c")
    run_command([cc, "-O2", "-I.", driver, *objects, "-lm", "-o", "driver"], cwd=directory)


def read_recorded_functions(directory: Path) -> dict[str, CompiledFunction]:
    return {
        symbol: function
        for path in list_report_paths(str(directory / "reports"))
        for report in read_reports(path)
        for symbol, function in report.read_record().functions.items()
    }


def compare_estimates(
    seeds: range, functions: dict[str, CompiledFunction], timings: str
) -> list[KernelMeasurement]:
    """Return the estimated and measured ratios of each kernel; `timings` is the driver's stdout."""
    results = []
    for seed, line in zip(seeds, timings.splitlines(), strict=True):
        name, *times = line.split()
        original, clone = (functions[f"{version}_{name}"] for version in _VERSIONS)
        long, short = (
            TimeRatio(cost(clone) / cost(original), float(times[column + 1]) / float(times[column]))
            for cost, column in ((estimate_cost, 0), (estimate_short_loop_cost, 2))
        )
        results.append(
            KernelMeasurement(
                name, generate_kernel(seed).shape, get_option_pair_name(seed), long, short
            )
        )
    return results


def _format_table_row(kernel: BenchmarkKernel) -> str:
    return f"KERNEL({kernel.name}, {kernel.data}, {kernel.length})\n"
