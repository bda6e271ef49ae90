"""Differential test: generated loops built with `--auto` must give the plain build's results."""

import functools
import random
import shlex
import signal
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from ci.cpu import BASELINE
from ci.toolchains import Toolchain
from cloneprune.formats import check
from cloneprune.formats.report import list_report_paths, read_reports
from soak.loops.build_options import BuildOptions, SourceLanguage, draw_options
from soak.loops.execution import (
    DriverCall,
    DriverResult,
    describe_call,
    describe_difference,
    generate_calls,
)
from soak.loops.features import Feature, GeneratedLoop, generate_loop
from soak.loops.fortran import generate_fortran_loop
from soak.loops.programs import BatchBuilder, get_loop_name
from soak.part import SoakCase, SoakPart, Statistics
from soak.workspace import CaseFailure, Workspace

_LOOP_COUNT, _BATCH_SIZE = 10_000, 50
_SVE_VECTOR_BYTES = (32, 48, 64, 256)
_REPORT_DIRECTORY = "reports"


def _generate_cases(toolchains: Sequence[Toolchain], count: int | None) -> Iterator[SoakCase]:
    loop_count = count or _LOOP_COUNT
    for index, first_seed in enumerate(range(0, loop_count, _BATCH_SIZE)):
        seeds = range(first_seed, min(first_seed + _BATCH_SIZE, loop_count))
        toolchain = toolchains[index % len(toolchains)]
        yield SoakCase(f"seed-{first_seed}", toolchain, partial(_check_seeds, seeds))


def _check_seeds(seeds: range, workspace: Workspace) -> Statistics:
    options = draw_options(seeds[0], workspace.toolchain)
    return check_batch(generate_loops(seeds, options, workspace.toolchain.arch), options, workspace)


def generate_loops(seeds: range, options: BuildOptions, arch: str) -> list[GeneratedLoop]:
    if options.language == SourceLanguage.FORTRAN:
        return [generate_fortran_loop(seed) for seed in seeds]
    return [generate_loop(seed, options, arch) for seed in seeds]


def check_batch(
    loops: list[GeneratedLoop], options: BuildOptions, workspace: Workspace
) -> Statistics:
    builder = BatchBuilder(workspace, loops, options)
    auto_arguments = ["--auto", options.target, *["--keep-all"] * options.keeps_all]
    report_flag = f"-fplugin-arg-cloneprune-report={workspace.directory / _REPORT_DIRECTORY}"
    builder.build_binary("plain")
    builder.build_binary("auto", [*workspace.get_plugin_flags(*auto_arguments), report_flag])
    unchecked_loops = _find_unchecked_loops(workspace)
    cloned_loops = builder.insert_breakpoints("auto", "traced") - unchecked_loops
    calls = [
        call
        for index, loop in enumerate(loops)
        if loop.kernel.name not in unchecked_loops
        for call in generate_calls(loop, index)
    ]
    builder.write_calls(calls)

    cpus = _choose_cpus(workspace.toolchain, loops[0].kernel.name)
    oracle = _DifferentialOracle(builder, calls, options, cpus[0], cloned_loops)
    for path, cpu in [(BASELINE, cpus[0]), *((options.target, cpu) for cpu in cpus)]:
        results = builder.run_binary("auto", calls, path, cpu)
        oracle.compare_results(results, f"{path} ({cpu})" if cpu else path)
    traced_results = builder.run_binary("traced", calls, options.target, cpus[0])
    executed_loops = {
        call.loop.kernel.name
        for call, result in zip(calls, traced_results, strict=True)
        if result.signal_number == signal.SIGTRAP
    }
    statistics = Counter(
        {
            "loops generated": len(loops),
            "with a clone": len(cloned_loops),
            "whose clone ran": len(executed_loops),
            "skipped for an unchecked clone": len(unchecked_loops),
            "that differ": len(oracle.differences),
            "that are wrong without the plugin": len(oracle.wrong_plain_loops),
        }
    )
    for loop in loops:
        if loop.kernel.name in executed_loops:
            statistics.update(f"ran with {feature}" for feature in sorted(loop.features))
    if oracle.differences:
        flags = shlex.join([*options.flags, *["-shared"] * options.is_shared_object])
        heading = f"loops.{options.language} with {flags} and {shlex.join(auto_arguments)}"
        raise CaseFailure("\n  ".join([heading, *oracle.differences.values()]), statistics)
    return statistics


def _find_unchecked_loops(workspace: Workspace) -> set[str]:
    """Return the loops with a clone that did not pass validation, which only --keep-all keeps."""
    loop_names = set()
    for path in list_report_paths(str(workspace.directory / _REPORT_DIRECTORY)):
        for report in read_reports(path):
            checks = check.parse_checks(report.get_rows(check.SECTION))
            loop_names |= {
                get_loop_name(verdict.symbol)
                for verdict in report.verdicts
                if verdict.is_in_object and verdict.symbol in checks
                if not checks[verdict.symbol][-1].has_passed
            }
    return loop_names


def _choose_cpus(toolchain: Toolchain, seed: str) -> list[str | None]:
    if toolchain.arch == "x86-64":
        return [None]
    # QEMU's own pointer authentication is much faster than the architected algorithm.
    return [
        f"max,pauth-impdef=on,sve-default-vector-length={vector_bytes}"
        for vector_bytes in (16, random.Random(seed).choice(_SVE_VECTOR_BYTES))
    ]


class _DifferentialOracle:
    """Compares results with the plain build's. An -O0 build is made only to classify a mismatch."""

    def __init__(
        self,
        builder: BatchBuilder,
        calls: list[DriverCall],
        options: BuildOptions,
        cpu: str | None,
        cloned_loops: set[str],
    ) -> None:
        self._cloned_loops = cloned_loops
        self._builder, self._calls, self._cpu = builder, calls, cpu
        self._compares_fp_exceptions = "-fno-trapping-math" not in options.flags
        self._expected_results = builder.run_binary("plain", calls, cpu=cpu)
        # The description of the first mismatch of each loop, by loop name.
        self.differences: dict[str, str] = {}
        self.wrong_plain_loops: set[str] = set()

    @functools.cached_property
    def _unoptimized_results(self) -> list[DriverResult]:
        self._builder.build_binary("unoptimized", ["-O0", "-U_FORTIFY_SOURCE"])
        return self._builder.run_binary("unoptimized", self._calls, cpu=self._cpu)

    @functools.cached_property
    def _static_tls_results(self) -> list[DriverResult]:
        return self._builder.run_binary("plain", self._calls, cpu=self._cpu, uses_static_tls=True)

    def _is_corrupted_by_tls_allocation(self, index: int) -> bool:
        """Before glibc 2.40, an x86-64 TLS descriptor call that allocates clobbers SSE registers."""
        call = self._calls[index]
        if Feature.TLS not in call.loop.features:
            return False
        if self._expected_results[index] != self._static_tls_results[index]:
            return True
        # The clobbered values vary, so the same original may be corrupted in only one build.
        if call.loop.kernel.name in self._cloned_loops:
            return False
        results = self._builder.run_binary("auto", self._calls, cpu=self._cpu, uses_static_tls=True)
        return results[index] == self._static_tls_results[index]

    def compare_results(self, results: list[DriverResult], path: str) -> None:
        for index, (call, result) in enumerate(zip(self._calls, results, strict=True)):
            name = call.loop.kernel.name
            if name not in self.differences and (difference := self._compare_result(index, result)):
                features = ", ".join(sorted(call.loop.features))
                self.differences[name] = (
                    f"{name} [{features}] on {path}, with {describe_call(call)}: {difference}"
                )

    def _compare_result(self, index: int, result: DriverResult) -> str:
        call, expected = self._calls[index], self._expected_results[index]
        if result != expected and self._is_corrupted_by_tls_allocation(index):
            self.wrong_plain_loops.add(call.loop.kernel.name)
            return ""
        if result.signal_number and expected.signal_number:
            if self._unoptimized_results[index].signal_number:
                return "it crashes at -O0 too, so the generated source is invalid"
            self.wrong_plain_loops.add(call.loop.kernel.name)
            return ""
        if difference := describe_difference(call, expected, result):
            if describe_difference(call, self._unoptimized_results[index], result):
                return difference
            # Floating-point results may depend on optimization, so -O0 cannot overrule them.
            if any(element_type.is_float for element_type in call.loop.kernel.types):
                return f"{difference} (-O0 agrees with the --auto build)"
            self.wrong_plain_loops.add(call.loop.kernel.name)
        new_exceptions = result.fp_exceptions & ~expected.fp_exceptions
        if new_exceptions and self._compares_fp_exceptions:
            # Exceptions that -O0 raises belong to the source, even if the plain build elides them.
            new_exceptions &= ~self._unoptimized_results[index].fp_exceptions
            if new_exceptions:
                return f"it raises the new floating-point exceptions {new_exceptions:#x}"
        return ""


PART = SoakPart("loops", "loops", _generate_cases, required_statistics=("whose clone ran",))
