"""Runs a build command with the plugin: the entry point of this package."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from cloneprune import options
from cloneprune.intercept.compilers import CompilerFlags
from cloneprune.intercept.environment import (
    compute_cache_key,
    list_cache_variables,
    list_preload_variables,
    make_environment,
)
from cloneprune.intercept.library import get_preload_library
from cloneprune.intercept.process import Stream, run_process
from cloneprune.intercept.server import FlagServer
from cloneprune.intercept.summary import BuildSummary
from cloneprune.toolchain.flags import OptionValues, complete_options, writes_side_outputs


@dataclass(frozen=True)
class BuildResult:
    # -N if signal N ended the command.
    exit_status: int
    # The CPU time of the command and its descendants, which excludes building the plugin.
    cpu_seconds: float
    summary: BuildSummary


def run_build(
    selected: OptionValues,
    command: Sequence[str],
    *,
    compiler: str | None = None,
    plugin: str | None = None,
    use_compiler_caches: bool = True,
    trailing_flags: Sequence[str] = (),
    on_signal: Callable[[int], None] | None = None,
    env: Mapping[str, str] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    stdin: Stream = None,
    stdout: Stream = None,
    stderr: Stream = None,
) -> BuildResult:
    """Run `command` with the plugin options `selected`, in every GCC or only in `compiler`.

    Must be called from the main thread, as it forwards signals. `trailing_flags` follow the build's
    own flags, unseen by compiler caches. `on_signal` gets the number of each signal that arrives.
    The last five parameters are those of `subprocess.Popen`.
    """
    selected = complete_options(selected, plugin)
    env = os.environ if env is None else env
    # A socket's path has at most 107 bytes, which a build's TMPDIR may exceed.
    with tempfile.TemporaryDirectory(prefix="cloneprune-run-", dir="/tmp") as directory:
        statistics_path = os.path.join(directory, "statistics")
        all_options = selected | {options.STATISTICS: [statistics_path]}
        server = FlagServer(CompilerFlags(all_options, compiler, plugin), directory, trailing_flags)
        cache_key = compute_cache_key(selected, compiler, plugin)
        allows_hits = use_compiler_caches and not writes_side_outputs(selected)
        variables = [
            *list_preload_variables(get_preload_library(), server.socket_path),
            *list_cache_variables(env, cache_key, directory, allows_hits),
        ]
        environment = make_environment(env, variables, command[0])
        with open(statistics_path, "x+") as statistics:
            with server.serve_in_thread():
                status, seconds = run_process(
                    command, environment, cwd, (stdin, stdout, stderr), on_signal
                )
            server.summary.add_statistics(statistics.readlines())
    return BuildResult(status, seconds, server.summary)
