"""The text and JSON of `cloneprune inspect`."""

from cloneprune.auto.targets import CloneTarget
from cloneprune.binary.audit import Audit
from cloneprune.binary.version_sets import BinaryVersion, BinaryVersionSet
from cloneprune.reporting.names import demangle, format_count
from cloneprune.reporting.summary import JSON_VERSION
from cloneprune.reporting.terminal import Cell, Terminal, make_header, make_row


def _get_dispatch(group: BinaryVersionSet) -> tuple[str, str]:
    if group.resolver:
        return "ifunc", "resolver, and an indirect jump in each call"
    if group.has_entry_test:
        return "entry test", "entry test in the default, or direct calls from other clones"
    return "none", "none here; a caller's object may hold the resolver"


def _compute_totals(audit: Audit) -> dict[str, int]:
    variants = [v for group in audit.version_sets for v in group.versions[1:] if not v.is_alias]
    duplicates = [variant for variant in variants if variant.same_as]
    return {
        "functions": audit.function_count,
        "function_bytes": audit.function_bytes,
        "families": len(audit.version_sets),
        "variants": len(variants),
        "variant_bytes": sum(variant.bytes for variant in variants),
        "same_code_variants": len(duplicates),
        "same_code_bytes": sum(variant.bytes for variant in duplicates),
        "shared_variants": sum(v.is_alias for group in audit.version_sets for v in group.versions),
        "dispatch_bytes": audit.dispatch_bytes,
        "other_ifuncs": audit.other_ifunc_count,
    }


def _list_target_names(audit: Audit) -> list[str]:
    """Return the target names of the automatic clones, by ascending priority."""
    targets = [target for _, targets in audit.target_lists for target in targets]
    return list(
        dict.fromkeys(target.name for target in sorted(targets, key=CloneTarget.get_priority))
    )


def serialize_audit(audit: Audit) -> dict[str, object]:
    groups = [
        {
            "name": demangle(group.symbol),
            "symbol": group.symbol,
            "origin": group.origin,
            "dispatch": _get_dispatch(group)[0],
            "resolver_bytes": group.resolver.bytes if group.resolver else 0,
            "versions": [
                {
                    "suffix": version.suffix,
                    "symbol": version.symbol.name,
                    "bytes": version.bytes,
                    "same_as": version.same_as,
                    "is_alias": version.is_alias,
                }
                for version in group.versions
            ],
        }
        for group in audit.version_sets
    ]
    return {
        "version": JSON_VERSION,
        "totals": _compute_totals(audit),
        "families": groups,
        "targets": _list_target_names(audit),
        "skipped": audit.skipped,
    }


def format_audit(audit: Audit, terminal: Terminal) -> list[str]:
    lines = _format_summary(audit, terminal) if audit.unstripped_file_count else []
    if targets := _list_target_names(audit):
        lines.append(terminal.style_text(f"Automatic clones for {', '.join(targets)}", "bold"))
    for reason, names in audit.skipped.items():
        prefix = f"{format_count(len(names), 'member')} such as " if names[1:] else ""
        label = f"skipped {prefix}{names[0]}: " if prefix or names[0] else ""
        lines.append(terminal.style_text(f"  {label}{reason}"))
    return lines or ["No machine code"]


def _format_summary(audit: Audit, terminal: Terminal) -> list[str]:
    lines = [*_format_version_sets(audit.version_sets, terminal), ""] if audit.version_sets else []
    totals = _compute_totals(audit)
    families = format_count(totals["families"], "clone family", "clone families")
    size = f"{format_count(audit.function_count, 'function')} of {audit.function_bytes:,} bytes"
    lines.append(terminal.style_text(f"{families} among {size}", "bold"))
    if audit.version_sets:
        ifunc_count = sum(group.resolver is not None for group in audit.version_sets)
        lines += [
            f"  {format_count(totals['variants'], 'variant')}: {totals['variant_bytes']:,} bytes",
            f"  {totals['same_code_variants']:,} of them the same code as another version: "
            f"{totals['same_code_bytes']:,} bytes",
            f"  dispatch: {audit.dispatch_bytes:,} bytes of code; "
            f"{format_count(ifunc_count, 'function')} called through an ifunc",
        ]
    if alias_count := totals["shared_variants"]:
        aliases = format_count(alias_count, "more variant")
        lines.append(f"  {aliases} sharing another version's body: 0 bytes")
    if count := audit.other_ifunc_count:
        cause = "with versions that are in another file or lost their local symbols"
        lines.append(f"  {format_count(count, 'other ifunc')}: made by hand, or {cause}")
    return lines


def _format_version_sets(groups: list[BinaryVersionSet], terminal: Terminal) -> list[str]:
    rows = [make_header("Version", "Bytes", "Code")]
    for group in groups:
        rows += map(_build_row, group.versions)
        size = f"{group.resolver.bytes:,}" if group.resolver else "-"
        rows.append(make_row("(dispatch)", size, _get_dispatch(group)[1], style="dim"))
    formatted = iter(terminal.format_table(rows, "<><"))
    lines = ["  " + next(formatted)]
    for group in groups:
        lines.append(terminal.format_heading(demangle(group.symbol), group.origin).rstrip())
        lines += ["  " + next(formatted) for _ in range(len(group.versions) + 1)]
    return lines


def _build_row(version: BinaryVersion) -> list[Cell]:
    cells = make_row(version.suffix, f"{version.bytes:,}")
    if version.is_alias:
        return [*cells, (f"shares the body of {version.same_as}", "green")]
    if version.same_as:
        return [*cells, (f"same as {version.same_as}", "yellow")]
    return [*cells, ("", "") if version.suffix == "default" else ("differs", "green")]
