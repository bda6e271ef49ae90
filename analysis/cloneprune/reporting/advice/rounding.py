"""Finds the functions whose rounding could change if their target_clones attribute is removed.

The attribute prevents inlining. After inlining, GCC can contract a function's multiplications with
its caller's additions, or contract them because the caller's target has FMA.
"""

from cloneprune.code import floating_point
from cloneprune.formats.report import Report, translate_parse_errors

_FMA_FEATURES = {"fma", "fma4", "avx512f"}


def find_contractible_functions(report: Report) -> set[str]:
    """Return the symbols of functions that have floating-point operations and need no variant."""
    record = report.read_record()
    targets = record.targets.values()
    if record.architecture != "aarch64" and not any(t.features & _FMA_FEATURES for t in targets):
        return set()
    needed_symbols = {verdict.subject.symbol for verdict in report.verdicts if not verdict.prune}
    with translate_parse_errors(report.path):
        return {
            version_set.symbol
            for version_set in record.version_sets
            if version_set.symbol not in needed_symbols
            and (default := record.get_function(version_set.versions[0].symbol))
            and default.gimple_text
            and floating_point.collect_operations(default.body)
        }
