"""Builds one file of generated loops with --auto and --keep-all, and reads its report."""

import os
from pathlib import Path

from cloneprune.formats import check
from cloneprune.formats.report import list_report_paths, read_reports
from cloneprune.ir import snapshots
from cloneprune.ir.snapshots import Snapshot
from soak.loops.calls import KernelCall, KernelResult, execute_calls
from soak.loops.generate import LoopKernel, format_translation_unit
from soak.workspace import Workspace

_DRIVER = Path(__file__).with_name("driver.c")
# -fno-math-errno allows square roots to be vectorized.
_FLAGS = ("-fno-math-errno",)


class KernelBatch:
    def __init__(
        self,
        workspace: Workspace,
        kernels: list[LoopKernel],
        level: str,
        targets: tuple[str, ...],
        contracts_fp: bool = False,
    ) -> None:
        self.workspace, self.kernels, self.level = workspace, kernels, level
        self.contracts_fp = contracts_fp
        self._flags = [*_FLAGS, f"-ffp-contract={'fast' if contracts_fp else 'off'}"]
        workspace.run_command(workspace.toolchain.cc, "-O1", "-c", _DRIVER)
        plugin_flags = workspace.get_plugin_flags("--auto", ",".join(targets), "--keep-all")
        # The assembly is saved as auto-auto.s.
        outputs = "-fplugin-arg-cloneprune-report=reports", "-save-temps"
        self.build_binary("auto", kernels, level, *plugin_flags, *outputs)
        report = read_reports(list_report_paths(str(workspace.directory / "reports"))[0])[-1]
        self.record = report.read_record()
        self.checks = check.parse_checks(report.get_rows(check.SECTION))
        self.machine_checks = report.machine_checks
        self._kept = [verdict.symbol for verdict in report.verdicts if verdict.is_in_object]

    def build_binary(self, name: str, kernels: list[LoopKernel], *flags: str) -> None:
        (self.workspace.directory / f"{name}.c").write_text(format_translation_unit(kernels))
        self.workspace.run_command(
            self.workspace.toolchain.cc,
            *self._flags,
            *flags,
            f"{name}.c",
            "driver.o",
            "-lm",
            "-o",
            name,
        )

    def run_binary(
        self,
        name: str,
        kernels: list[LoopKernel],
        calls: list[KernelCall],
        path: str = "",
        cpu: str | None = None,
    ) -> list[KernelResult]:
        command = [
            *self.workspace.toolchain.get_runner_command(cpu),
            str(self.workspace.directory / name),
        ]
        return execute_calls(command, kernels, calls, {**os.environ, "CLONEPRUNE_CPU": path})

    def list_kept_clones(self, kernel: LoopKernel) -> list[str]:
        return [symbol for symbol in self._kept if symbol.partition(".")[0] == kernel.name]

    def has_passed(self, clone: str) -> bool:
        return self.checks[clone][-1].has_passed

    def get_snapshots(self, clone: str) -> list[Snapshot]:
        return snapshots.find_snapshots(self.record.get_sections(snapshots.SECTION), clone)
