"""Prints the cost benchmark's results as Markdown tables."""

from collections.abc import Mapping

from bench.cost.inputs import get_tenth_size_input
from bench.cost.measure import MODES, CostMeasurement
from bench.markdown import print_table


def print_tables(results: Mapping[str, CostMeasurement]) -> None:
    def get_added_seconds(name: str, mode: str) -> float | None:
        modes = results[name].modes
        if mode == "plain" or not {mode, "plain"} <= modes.keys():
            return None
        return modes[mode].cpu_seconds - modes["plain"].cpu_seconds

    def format_cpu_time(name: str, mode: str) -> str | None:
        modes = results[name].modes
        if mode not in modes:
            return "FAILED" if mode in results[name].errors else None
        added = get_added_seconds(name, mode)
        if added is None:
            return f"{modes[mode].cpu_seconds:.3f} s"
        return f"{modes[mode].cpu_seconds / modes['plain'].cpu_seconds:.2f} ({added:+.3f} s)"

    def format_peak_memory(name: str, mode: str) -> str | None:
        modes = results[name].modes
        if not {mode, "plain"} <= modes.keys():
            return None
        peak_bytes, plain_bytes = modes[mode].peak_bytes, modes["plain"].peak_bytes
        return (
            f"{peak_bytes / 2**20:.0f} MiB"
            if mode == "plain"
            else f"{peak_bytes / plain_bytes:.2f}"
        )

    def format_backend_time(name: str, mode: str) -> str | None:
        if not (seconds := results[name].backend_seconds.get(mode)):
            return None
        tenth_size_result = results.get(get_tenth_size_input(name) or "")
        growth = (
            f" ({seconds / tenth_size_result.backend_seconds[mode]:.1f}x)"
            if tenth_size_result
            else ""
        )
        return f"{seconds * 1000:.1f} ms{growth}"

    def format_wall_time(name: str, command: str) -> str | None:
        seconds = results[name].command_seconds.get(command)
        return None if seconds is None else f"{seconds * 1000:.0f} ms"

    print_table("CPU time, relative to the plain compile", results, MODES, format_cpu_time)
    print_table(
        "Peak memory of all processes, relative to plain", results, MODES, format_peak_memory
    )
    title = "Time in the backend (growth from a tenth of the input)"
    print_table(title, results, ("prune", "auto"), format_backend_time)
    commands = dict.fromkeys(name for result in results.values() for name in result.command_seconds)
    print_table("Wall time of the commands", results, commands, format_wall_time)
