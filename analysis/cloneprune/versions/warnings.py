"""Warnings on versions: one for each macro or function that has redundant variants (--warn), and
one if the variants that --prune keeps cannot work in this build.
"""

from cloneprune.formats.attributes import collect_macro_uses
from cloneprune.formats.record import Record
from cloneprune.formats.syntax import escape_field
from cloneprune.formats.verdict import Verdict
from cloneprune.policy import Policy

_IFUNC_LIMITATIONS = {
    "musl": "musl does not support",
    "static-protector": "crashes at start-up in a static program with -fstack-protector-all",
    "static-profile": "crashes at start-up in a static program with -fprofile-generate",
    "shared-profile": "can crash while a shared library with -fprofile-generate is loaded",
}


def format_warnings(record: Record, policy: Policy, verdicts: list[Verdict]) -> list[str]:
    """Return one row per warning: the symbol at which the plugin reports it, and the message."""
    warnings = _describe_redundancies(record, verdicts) if policy.warns else []
    dispatched = {versions.symbol for versions in record.version_sets if versions.dispatcher}
    kept = [v for v in verdicts if not v.prune and v.subject.symbol in dispatched]
    for (limitation,), _ in record.get_sections("ifunc-obstacle") if kept else ():
        message = (
            f"the variants that are kept need an ifunc, which {_IFUNC_LIMITATIONS[limitation]}; "
            "remove the attributes and use --auto, which needs none"
        )
        warnings.append((kept[0], message))
    return [
        f"{escape_field(verdict.subject.symbol)}\t{escape_field(text)}"
        for verdict, text in warnings
    ]


def _describe_redundancies(record: Record, verdicts: list[Verdict]) -> list[tuple[Verdict, str]]:
    macros = collect_macro_uses(record)
    groups: dict[object, list[Verdict]] = {}
    names: dict[object, str] = {}
    for verdict in verdicts:
        # An outlined body, such as f._omp_fn.0, has the attribute of its function.
        function = verdict.subject.symbol.partition(".")[0]
        use = macros.get(function)
        key = (use.source.real_path, use.source.line) if use else function
        groups.setdefault(key, []).append(verdict)
        names.setdefault(key, f"the macro {use.macro}" if use else verdict.subject.name)
    return [
        (redundant[0], _describe_group(names[key], group, redundant))
        for key, group in groups.items()
        if (redundant := [verdict for verdict in group if verdict.prune])
    ]


def _describe_group(name: str, group: list[Verdict], redundant: list[Verdict]) -> str:
    if len(redundant) == 1:
        return f"{redundant[0].symbol} is redundant: {redundant[0].reason}"
    message = f"{len(redundant)} of the {len(group)} variants of {name} are redundant"
    needed = {verdict.target for verdict in group if not verdict.prune}
    if unneeded := dict.fromkeys([v.target for v in redundant if v.target not in needed]):
        message += f"; in this file it never needs {', '.join(unneeded)}"
    return message
