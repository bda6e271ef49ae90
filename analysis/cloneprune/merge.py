"""Merges the plans of a build's translation units into one."""

from itertools import combinations

from cloneprune.auto.allocate import allocate_budget
from cloneprune.errors import UsageError
from cloneprune.formats.estimate import CloneEstimate, CodeSize
from cloneprune.formats.plan import UNIT_ID_SECTION, CloneEntry, Entry, Plan, PlanTarget
from cloneprune.formats.report import Report, translate_parse_errors


def reject_tuning_reports(reports: list[Report]) -> None:
    for report in reports:
        with translate_parse_errors(report.path):
            estimates = map(CloneEstimate.from_row, report.get_rows("offers"))
            is_tuning_build = any(estimate.entry.recipe_name for estimate in estimates)
        if is_tuning_build:
            advice = "make its plan with `cloneprune tune`"
            raise UsageError(f"{report.path} is a tuning build's; {advice}")


def merge_plans(reports: list[Report], entries: dict[Report, list[Entry]]) -> Plan:
    """Build one plan from `entries`; the result does not depend on their order."""
    plan = Plan(max(report.plan.version for report in reports))
    entries_by_unit: dict[str, dict[str, Entry]] = {}
    for report, unit_entries in entries.items():
        for entry in unit_entries:
            key = _get_unit_key(report) if isinstance(entry, CloneEntry) else report.unit
            entries_by_unit.setdefault(key, {})[entry.to_line()] = entry
    # A compilation without clones is listed too, so that it takes no namesake's entries as stale.
    cloned_units = {key.partition("/")[0] for key in entries_by_unit if "/" in key}
    for report in reports:
        if report.unit in cloned_units and (key := _get_unit_key(report)) != report.unit:
            entries_by_unit.setdefault(key, {})
    for unit, entry_by_line in sorted(entries_by_unit.items()):
        plan.units[unit] = [entry_by_line[line] for line in sorted(entry_by_line)]
    used_names = {e.target for unit in entries.values() for e in unit if isinstance(e, CloneEntry)}
    targets = _merge_targets(reports)
    plan.targets = _sort_by_priority([targets[name] for name in sorted(used_names)], reports)
    return plan


def select_entries_in_budget(reports: list[Report], fraction: float) -> dict[Report, list[Entry]]:
    """Reselect the clones of `reports`, limiting growth to `fraction` of the total code size."""
    code_size = CodeSize()
    estimates: list[list[CloneEstimate]] = []
    for report in reports:
        if report.plan.version == "1":
            raise UsageError(f"{report.path} is too old to contain estimates; recompile its source")
        with translate_parse_errors(report.path):
            code_size.add_rows(report.get_rows("code-size"))
            estimates.append([CloneEstimate.from_row(row) for row in report.get_rows("offers")])
    if not code_size.get_total():
        raise UsageError("--budget needs the reports of a build with --auto")
    rejected = allocate_budget(
        estimates, collect_targets(reports), fraction * code_size.get_total()
    )
    entries = {}
    for report, unit_estimates in zip(reports, estimates, strict=True):
        # Clones forced by --keep have no estimate, and are always retained.
        lines = {estimate.entry.to_line() for estimate in unit_estimates}
        entries[report] = [e for e in report.plan.units[report.unit] if e.to_line() not in lines]
        entries[report] += [e.entry for e in unit_estimates if e not in rejected]
    return entries


def collect_targets(reports: list[Report]) -> list[PlanTarget]:
    """Return the targets of all `reports`, highest priority first."""
    return _sort_by_priority(list(_merge_targets(reports).values()), reports)


def _get_unit_key(report: Report) -> str:
    return "/".join([report.unit, *report.get_rows(UNIT_ID_SECTION)])


def _merge_targets(reports: list[Report]) -> dict[str, PlanTarget]:
    definitions: dict[str, tuple[PlanTarget, str]] = {}
    for report in reports:
        for target in report.plan.targets:
            first_target, first_path = definitions.setdefault(target.name, (target, report.path))
            if vars(first_target) != vars(target):
                raise UsageError(
                    f"{first_path} and {report.path} define the target {target.name} differently; "
                    "empty the directory and build again"
                )
    return {name: target for name, (target, _) in definitions.items()}


def _sort_by_priority(targets: list[PlanTarget], reports: list[Report]) -> list[PlanTarget]:
    """Sort `targets` topologically by each report's order; break ties by feature count."""
    orders = {tuple(target.name for target in report.plan.targets) for report in reports}
    precedences = {pair for order in orders for pair in combinations(order, 2)}
    pending = sorted(targets, key=lambda target: -len(target.features))
    ordered = []
    while pending:
        best = min(pending, key=lambda t: any((p.name, t.name) in precedences for p in pending))
        pending.remove(best)
        ordered.append(best)
    return ordered
