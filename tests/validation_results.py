"""Compiles a file with `--auto`, and reads the checks of its clones."""

from cloneprune.formats.check import SECTION, parse_checks
from cloneprune.formats.report import list_report_paths, read_reports


def compile_and_read_checks(
    project, source, *options, target=None, flags=("-O3",), keep_options=("--keep-all",)
):
    """Compile `source` as kernel.c, and map each function to (its clone's checks, is_kept)."""
    project.write_file("kernel.c", source)
    plugin_flags = project.get_flags(
        "--auto", target or project.wide_target, *keep_options, *options
    )
    project.run_compiler(
        *flags, *plugin_flags, "-fplugin-arg-cloneprune-report=reports", "-c", "kernel.c"
    )
    report = read_reports(list_report_paths(str(project.directory / "reports"))[0])[-1]
    kept = {verdict.symbol for verdict in report.verdicts if verdict.is_in_object}
    checks_by_symbol = parse_checks(report.get_rows(SECTION))
    return {
        symbol.partition(".")[0]: (checks, symbol in kept)
        for symbol, checks in checks_by_symbol.items()
    }


def get_check_states(results):
    return {name: [check.state for check in checks] for name, (checks, _) in results.items()}


def link_and_run(project, main, *objects):
    project.write_file("main.c", f"#include <stdio.h>\n{main}")
    project.run_compiler("-O0", "main.c", *objects, "-lm", "-o", "program")
    return project.run_on_all_cpus("program")
