"""The self-contained HTML page of `report --html`.

Table rows are embedded as JSON. Diffs are embedded as compressed chunks, which the page's script
decompresses and renders only when one of their functions is opened.
"""

import base64
import json
import os
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple
from functools import lru_cache
from itertools import batched

import jinja2

from cloneprune import __version__
from cloneprune.formats.report import Report, translate_parse_errors
from cloneprune.formats.verdict import Verdict
from cloneprune.reporting.advice.wording import format_advice
from cloneprune.reporting.check import format_checks
from cloneprune.reporting.comparison import DiffSide, ReportDiffer, VersionDiff
from cloneprune.reporting.entries import FAILED_CHECK, KEPT, STATES, Entry, get_state
from cloneprune.reporting.measured import format_measurement
from cloneprune.reporting.names import demangle, escape_text, format_count, format_obstacle
from cloneprune.reporting.summary import Summary
from cloneprune.reporting.terminal import track_progress

# Functions per chunk; bounds the diffs that opening one function has to decompress.
_CHUNK_SIZE = 50
_MAX_TABLES = 12


def render_page(summary: Summary, directory: str, show_all: bool) -> str:
    entries = summary.select_entries(show_all)
    chunks, indices = _compress_diffs(entries)
    suggestions = [advice for advice in summary.advice if advice.replacement is not None]
    advice_indices = {e: i for i, a in enumerate(suggestions) for e in a.attribute.entries}
    functions = [
        {
            "id": escape_text(identifier),
            "name": escape_text(entry.name),
            "symbol": escape_text(entry.subject.symbol),
            "sourceName": escape_text(entry.subject.name),
            "place": escape_text(entry.location),
            "advice": advice_indices.get(entry),
            "packed": indices[entry],
            "variants": [_serialize_variant(entry, verdict) for verdict in entry.verdicts],
        }
        for entry, identifier in zip(entries, _generate_identifiers(entries), strict=True)
    ]
    advice = [[escape_text(line) for line in format_advice(a)] for a in suggestions]
    loader = jinja2.FileSystemLoader(os.path.dirname(__file__))
    jinja = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    jinja.filters["printable"] = escape_text
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return jinja.get_template("page.html").render(
        title=escape_text(os.path.basename(os.path.abspath(directory))),
        version=__version__,
        threshold=summary.describe_threshold(),
        tiles=_generate_tiles(summary, entries),
        tables=list(summary.build_target_tables().values())[:_MAX_TABLES],
        data={
            "functions": functions,
            "omittedCount": len(summary.entries) - len(entries),
            "states": [*STATES, FAILED_CHECK],
            "advice": advice,
            "chunks": chunks,
        },
    )


def _generate_tiles(summary: Summary, listed: list[Entry]) -> Iterator[tuple[str, int, str, str]]:
    """Yield the state, count, label and detail text of each total at the top of the page."""
    count, files = len(summary.cloned), format_count(summary.file_count, "file")
    yield "", count, f"function{'s' * (count != 1)}", f"multiversioned, in {files}"
    listed_counts = Counter(get_state(verdict) for entry in listed for verdict in entry.verdicts)
    for state, total in summary.totals.items():
        if (count := total.variants) or state == KEPT:
            label = f"variant{'s' * (count != 1)} {state}"
            detail = summary.describe_bytes(state)
            if omitted_count := count - listed_counts[state]:
                detail = f"the table omits {omitted_count:,}; --all lists them"
            yield state, count, label, detail
    if count := len(summary.failures):
        label = f"clone{'s' * (count != 1)} {FAILED_CHECK}"
        yield FAILED_CHECK, count, label, "that code is not in the build"


def _generate_identifiers(entries: list[Entry]) -> Iterator[str]:
    """Yield each entry's identifier for the URL fragment, which is stable across builds."""
    counts: Counter[str] = Counter()
    for entry in entries:
        name = f"{entry.subject.symbol}@{entry.report.unit}"
        counts[name] += 1
        yield name if counts[name] == 1 else f"{name}@{counts[name]}"


def _get_variant_key(entry: Entry, verdict: Verdict) -> str:
    """Return the variant's name in the URL fragment. A tuning build has several for each target."""
    first = next(other for other in entry.verdicts if other.target == verdict.target)
    return verdict.target if verdict is first else verdict.symbol


def _serialize_variant(entry: Entry, verdict: Verdict) -> dict[str, object]:
    return {
        "symbol": escape_text(verdict.symbol),
        "key": escape_text(_get_variant_key(entry, verdict)),
        "target": escape_text(verdict.target),
        "verdict": verdict.keyword,
        "state": get_state(verdict),
        "hasFailure": entry.has_any_failure(verdict),
        "isIncorrect": entry.is_incorrect(verdict),
        "gain": entry.get_valid_gain(verdict),
        "measured": format_measurement(entry.get_measurement(verdict)),
        "bytes": verdict.bytes or None,
        "marks": entry.get_badges(verdict),
        "check": "\n".join(map(escape_text, format_checks(entry.get_checks(verdict)))),
        "reason": escape_text(entry.format_reason(verdict)),
    }


def _compress_diffs(entries: list[Entry]) -> tuple[list[str], dict[Entry, tuple[int, int]]]:
    """Return the compressed chunks, and each entry's (chunk index, index in the chunk)."""
    by_report: dict[Report, list[Entry]] = {}
    for entry in entries:
        by_report.setdefault(entry.report, []).append(entry)
    batches = [b for group in by_report.values() for b in batched(group, _CHUNK_SIZE, strict=False)]
    get_differ = lru_cache(maxsize=1)(ReportDiffer)
    chunks: list[str] = []
    indices: dict[Entry, tuple[int, int]] = {}
    for batch in track_progress(batches, "Comparing versions"):
        differ = get_differ(batch[0].report)
        with translate_parse_errors(batch[0].report.path):
            details = [[_serialize_detail(differ, v) for v in entry.verdicts] for entry in batch]
        indices |= {entry: (len(chunks), index) for index, entry in enumerate(batch)}
        text = json.dumps(details, separators=(",", ":"))
        chunks.append(base64.b64encode(zlib.compress(text.encode())).decode())
    return chunks, indices


def _serialize_detail(differ: ReportDiffer, verdict: Verdict) -> dict[str, object]:
    diff = differ.diff_variant(verdict)
    return {
        "quoted": differ.get_cited_line(verdict),
        "obstacles": [escape_text(format_obstacle(obstacle)) for obstacle in verdict.obstacles],
        "comparison": diff and _serialize_diff(diff),
    }


def _serialize_diff(diff: VersionDiff) -> dict[str, object]:
    return {
        "other": _serialize_side(diff.other),
        "variant": _serialize_side(diff.variant),
        "added": [astuple(use) for use in diff.new_instructions],
        "dropped": [astuple(use) for use in diff.replaced_instructions],
        "blocks": [
            {
                "other": block.other,
                "variant": block.variant,
                "sources": block.sources,
                # Store a single string for a row whose two sides are equal.
                "rows": [row if row[2] or row[0] != row[1] else row[0] for row in block.rows],
            }
            for block in diff.blocks
        ],
    }


def _serialize_side(side: DiffSide) -> dict[str, object]:
    return {
        "name": escape_text(demangle(side.function.symbol)),
        "bytes": side.function.bytes,
        "successors": side.body.graph,
        "frequencies": [float(f"{frequency:.3g}") for frequency in side.frequencies],
    }
