"""Builds and caches one program in several configurations, with the profiles and plans they need."""

import json
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from bench.binaries import count_code_bytes
from bench.process import CLONEPRUNE, get_plugin_flags, print_progress, run_cloneprune, run_command
from bench.speed.builds import BuildConfiguration, get_baseline_build
from bench.speed.programs import EMULATION_SLOWDOWN, TRAINING_INPUT, BenchmarkProgram
from bench.speed.results import SearchCost
from bench.speed.tree import PLAIN_TIMES, BuildTree, read_compile_seconds
from ci.cache import populate_once
from ci.toolchains import Toolchain


@dataclass(frozen=True)
class BuildOutput:
    executable: Path
    code_bytes: int
    compile_seconds: float
    # The time of the plain compiles that alternated with the plugin's; None without the plugin.
    paired_plain_seconds: float | None
    search: SearchCost | None


class Builder:
    """Builds and caches `program`. A build is redone only if its flags change or `is_fresh` is set.

    The plugin's flags include a digest of the plugin and the backend, so a change to either
    invalidates the builds that use it, and no others.
    """

    def __init__(
        self,
        program: BenchmarkProgram,
        toolchain: Toolchain,
        extra_arguments: Sequence[str],
        is_fresh: bool,
    ):
        self.program = program
        self.toolchain = toolchain
        self._tree = BuildTree(program, toolchain)
        self.cache_directory = self._tree.cache_directory
        self._extra_arguments = extra_arguments
        self._is_fresh = is_fresh
        self._outputs: dict[BuildConfiguration, BuildOutput] = {}

    def get_build_output(self, build: BuildConfiguration) -> BuildOutput:
        if build not in self._outputs:
            self._outputs[build] = self._create_build_output(build)
        return self._outputs[build]

    def _create_build_output(self, build: BuildConfiguration) -> BuildOutput:
        flags = self._tree.get_flags(build)
        input_key, search = self._tree.library_key, None
        if build.profiled:
            input_key = self._tree.workload_key
            flags += [f"-fprofile-use={self._get_profile(build.level)}", "-Wno-missing-profile"]
            if build.whole_program:
                # -march defines macros, so a function's CFG can differ from the profiled one.
                flags.append("-Wno-coverage-mismatch")
        plain_flags = list(flags) if build.auto else None
        if build.planner:
            plan, search = self._get_plan(build)
            flags += get_plugin_flags(self.toolchain.cc, ["--plan", plan])
        elif build.auto:
            flags += get_plugin_flags(self.toolchain.cc, self._get_plugin_arguments(build))
        # `_extra_arguments` may request reports, which a cached build would not write.
        if self._is_fresh or (build.auto and self._extra_arguments):
            shutil.rmtree(self.cache_directory / build.name, ignore_errors=True)
        directory = populate_once(
            self.cache_directory / build.name,
            partial(self._tree.make_library, flags, build.clones, plain_flags=plain_flags),
            key=repr((input_key, flags, build.clones)),
        )
        seconds = read_compile_seconds(directory)
        if search and build.planner == "tune":
            # Unlike `optimize`, `tune` leaves the final build to its user.
            search = replace(search, compile_seconds=search.compile_seconds + seconds)
        code_bytes = count_code_bytes(directory / "library.o")
        plain_seconds = read_compile_seconds(directory, PLAIN_TIMES) if plain_flags else None
        executable = self._tree.link_workload(directory)
        return BuildOutput(executable, code_bytes, seconds, plain_seconds, search)

    def _get_plugin_arguments(self, build: BuildConfiguration) -> list[str]:
        label = f"{self.program.name}-{build.name}"
        extra = [argument.replace("{}", label) for argument in self._extra_arguments]
        return ["--auto", ",".join(build.auto), *build.auto_arguments, *extra]

    def _get_training_command(self, executable: Path) -> list[str]:
        runner, repeats = self.toolchain.get_runner_command(), self.program.repeats
        if runner:
            repeats = max(1, repeats // EMULATION_SLOWDOWN)
        return [*runner, str(executable), TRAINING_INPUT, str(repeats)]

    def _get_profile(self, level: str) -> Path:
        def collect_profile(directory: Path) -> None:
            instrument = f"-fprofile-generate={directory}"
            flags = self._tree.get_flags(get_baseline_build(self.toolchain.arch, level))
            self._tree.make_library([*flags, instrument], (), directory)
            run_command(self._get_training_command(self._tree.link_workload(directory, instrument)))

        return populate_once(
            self.cache_directory / f"training-{level}", collect_profile, key=self._tree.workload_key
        )

    def _get_plan(self, build: BuildConfiguration) -> tuple[Path, SearchCost]:
        run_planner = self._run_tune if build.planner == "tune" else self._run_optimize

        def create_plan(directory: Path) -> None:
            search = run_planner(build, directory)
            (directory / "search.json").write_text(json.dumps(asdict(search)))

        directory = self.cache_directory / f"{build.name}-plan"
        if self._is_fresh:
            shutil.rmtree(directory, ignore_errors=True)
        # This also builds the plugin, which must not count as part of the search.
        plugin_flags = get_plugin_flags(self.toolchain.cc, [])
        inputs = (self._tree.workload_key, self._get_plugin_arguments(build), plugin_flags)
        populate_once(directory, create_plan, key=repr(inputs))
        return directory / "plan", SearchCost(**json.loads((directory / "search.json").read_text()))

    def _run_tune(self, build: BuildConfiguration, directory: Path) -> SearchCost:
        reports = directory / "reports"
        arguments = [*self._get_plugin_arguments(build), "--tune", str(reports)]
        flags = [*self._tree.get_flags(build), *get_plugin_flags(self.toolchain.cc, arguments)]
        self._tree.make_library(flags, (), directory)
        workload = self._get_training_command(self._tree.link_workload(directory))
        print_progress(f"tuning {self.program.name}")
        process = run_cloneprune("tune", reports, "-o", directory / "plan", "--", *workload)
        (directory / "tune.log").write_text(process.stderr + process.stdout)
        return SearchCost(
            read_compile_seconds(directory), process.wall_seconds, process.cpu_seconds
        )

    def _run_optimize(self, build: BuildConfiguration, directory: Path) -> SearchCost:
        link_command = shlex.join(self._tree.get_link_command(directory))
        build_command = f"{self._tree.format_library_command(directory)} && {link_command}"
        self._tree.prepare_build(self._tree.get_flags(build), (), directory)
        arguments = ["--build", build_command, *self._get_plugin_arguments(build), "--json"]
        workload = self._get_training_command(directory / "workload")
        process = self._tree.run_in_tree(
            [CLONEPRUNE, "optimize", *arguments, "-o", directory / "plan", "--", *workload]
        )
        (directory / "optimize.log").write_text(process.stderr)
        (directory / "optimize.json").write_text(process.stdout)
        report = json.loads(process.stdout)
        return SearchCost(
            read_compile_seconds(directory),
            report["timing_seconds"],
            process.cpu_seconds - sum(step["cpu_seconds"] for step in report["builds"]),
            # "speedup" is null if the plan has no clone.
            report["speedup"]["factor"] if report["speedup"] else 1.0,
        )
