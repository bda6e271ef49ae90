"""Formats advice as text and tables, for the terminal and the HTML page."""

from dataclasses import dataclass

from cloneprune.reporting import names
from cloneprune.reporting.advice.attributes import Site
from cloneprune.reporting.advice.suggestions import Advice
from cloneprune.reporting.advice.targets import count_functions, summarize_targets
from cloneprune.reporting.names import format_count, format_percent, format_size, join_names
from cloneprune.reporting.terminal import Cell, make_header, make_row

_MAX_NAMES = 3


@dataclass
class TargetTable:
    title: str
    rows: list[list[Cell]]
    notes: list[str]
    # Whether `title` proposes an edit.
    is_suggestion: bool


def _describe_action(advice: Advice) -> str:
    if advice.replacement is not None and advice.needs_noinline:
        return "replace target_clones with noinline, which keeps its rounding"
    if advice.replacement is not None:
        return advice.replacement or "remove target_clones"
    if not advice.unneeded:
        return "every target has a use"
    if unreported_uses := advice.attribute.unreported_uses:
        first = min(unreported_uses, key=lambda use: (use.declaration.file, use.declaration.line))
        location = names.format_location(first.declaration.file, first.declaration.line)
        return f"leave it, as no report has verdicts on {first.name or 'its use'} at {location}"
    return f"its list differs between compiles, and none needs {_quote_targets(advice.unneeded)}"


def format_advice(advice: Advice) -> list[str]:
    """Return a `file:line: message` line, which editors can parse, for each site of `advice`."""
    sites, functions = advice.attribute.sites, join_names(advice.attribute.names, 2)
    action = _describe_action(advice)
    lines = [f"{_format_site(site)}: {site.macro or functions}: {action}" for site in sites]
    if len(sites) > 1 and advice.replacement is not None:
        lines.append(f"  Change these {len(sites)} together, as they meet in a function.")
    return lines


def build_macro_table(advice: Advice) -> TargetTable:
    title, *others = format_advice(advice)
    notes = [*others, *_build_notes(advice)]
    return TargetTable(title, _build_rows(advice), notes, advice.replacement is not None)


def build_duplicates_table(advice: Advice) -> TargetTable:
    copies = format_count(len(advice.attribute.sites), "attribute")
    title = f"For all {copies} that have this list: {_describe_action(advice)}"
    return TargetTable(
        title, _build_rows(advice), _build_notes(advice), advice.replacement is not None
    )


def _build_rows(advice: Advice) -> list[list[Cell]]:
    total = count_functions(advice.attribute)
    titles = "Target", "Needed in", "Shared", "VEX only", "Bytes", "After --prune"
    rows = [make_header(*titles, "Median gain", "Best")]
    for use in summarize_targets(advice.attribute):
        counts = f"{use.needed:,} of {total:,}", *map(format_size, (use.shared, use.vex_only))
        sizes = format_size(use.bytes), f"{use.kept_bytes:,}"
        gains = format_percent(use.median_gain), format_percent(use.best_gain)
        style = "yellow" if use.target in advice.unneeded else ""
        rows.append(make_row(use.target, *counts, *sizes, *gains, style=style))
    return rows


def _build_notes(advice: Advice) -> list[str]:
    attribute, notes = advice.attribute, []
    if guards := _quote_targets(advice.guard_targets):
        notes.append(f"  Without {guards}, some CPUs could run worse variants.")
    if attribute.untraced_matches:
        count = format_count(len(attribute.untraced_matches), "function")
        notes.append(f"  This also allows for {count} with the same list from an unknown source.")
    keeps_targets = len(advice.unneeded) < len(advice.listed) and not attribute.unreported_uses
    if keeps_targets and (redundant := advice.redundant_functions):
        notes.append(f"  No clone is needed for {join_names(redundant, _MAX_NAMES)}.")
    return notes


def _format_site(site: Site) -> str:
    return names.format_location(site.file, site.line) if site.line else site.file


def _quote_targets(targets: list[str]) -> str:
    return ", ".join(f'"{target}"' for target in targets)
