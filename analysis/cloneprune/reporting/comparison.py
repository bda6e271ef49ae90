"""The side-by-side diff of a variant and another version, for `explain` and the HTML page."""

from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest

from cloneprune.code.cost import compute_block_profile, compute_edge_probabilities
from cloneprune.formats.machine import get_mnemonic
from cloneprune.formats.record import CompiledFunction, Record
from cloneprune.formats.report import Report, translate_parse_errors
from cloneprune.formats.verdict import Verdict
from cloneprune.graphs.frequency import BlockFrequencies
from cloneprune.reporting.names import format_location
from cloneprune.reporting.pairing import StatementMatcher
from cloneprune.reporting.source import SourceLine, find_cited_line, read_source_line
from cloneprune.reporting.statements import format_block

# (other version's text, variant's text, whether they differ beyond SSA names and order).
type DiffRow = tuple[str, str, bool]
type _IndexPair = tuple[int | None, int | None]
type _CalleeNames = dict[str, str]

_MAX_SOURCE_LINES = 3


@dataclass
class BlockPair:
    other: int | None
    variant: int | None
    rows: list[DiffRow]
    # The number of differing rows, multiplied by the block's executions per call.
    weight: float
    sources: list[SourceLine]

    @property
    def differs(self) -> bool:
        return any(differs for _, _, differs in self.rows)


@dataclass
class InstructionUse:
    """A mnemonic that occurs in only one version; `text` is its most frequently executed use."""

    text: str
    count: int
    runs_per_call: float
    source: str


class DiffSide:
    def __init__(self, function: CompiledFunction) -> None:
        self.function, self.body = function, function.body
        self.notes = self.body.parse_notes()
        self.frequencies = compute_frequencies(function).by_block


def compute_frequencies(function: CompiledFunction) -> BlockFrequencies:
    return BlockFrequencies(function.body.graph, compute_edge_probabilities(function))


class VersionDiff:
    def __init__(
        self, record: Record, variant: DiffSide, other: DiffSide, aliases: _CalleeNames
    ) -> None:
        self._record, self.variant, self.other = record, variant, other
        self.new_instructions = self._find_unique_mnemonics(variant, other)
        self.replaced_instructions = self._find_unique_mnemonics(other, variant)
        # Differing blocks by descending weight, then equal blocks in the variant's order.
        self.blocks = sorted(self._diff_blocks(aliases), key=lambda b: (not b.differs, -b.weight))

    def _find_unique_mnemonics(self, side: DiffSide, other: DiffSide) -> list[InstructionUse]:
        if side.function.machine.text == other.function.machine.text:
            return []
        other_mnemonics = set(map(get_mnemonic, other.function.machine.get_instructions()))
        runs = compute_block_profile(side.function)
        weighted = zip(runs.frequencies, runs.blocks, strict=True)
        uses: dict[str, InstructionUse] = {}
        for frequency, block in sorted(weighted, key=lambda pair: -pair[0]):
            for text, location in zip(block.instructions, block.locations, strict=True):
                if (name := get_mnemonic(text)) not in other_mnemonics:
                    use = uses.setdefault(name, InstructionUse(" ".join(text.split()), 0, 0, ""))
                    use.count += 1
                    use.runs_per_call += frequency
                    file, line = self._record.decode_location(location)
                    use.source = use.source or format_location(file, line)
        return sorted(uses.values(), key=lambda use: -use.runs_per_call)

    def _diff_blocks(self, aliases: _CalleeNames) -> list[BlockPair]:
        variant, other = self.variant.function, self.other.function
        callees = [[aliases.get(name, name) for name in f.callees] for f in (variant, other)]
        indices = range(1, len(variant.body.blocks))
        if variant.gimple_text == other.gimple_text and callees[0] == callees[1]:
            return list(map(self._diff_identical_block, indices))
        synonyms = aliases, self._record.parse_constants()
        matcher = StatementMatcher(variant.body, other.body, synonyms)
        unmatched = sorted(set(range(1, len(other.body.blocks))) - set(matcher.blocks.values()))
        blocks = [self._diff_variant_block(matcher, index) for index in indices]
        return blocks + list(map(self._diff_removed_block, unmatched))

    def _diff_identical_block(self, index: int) -> BlockPair:
        block = self.variant.body.blocks[index]
        left = right = format_block(block, {})
        if any(statement.callee for statement in block.statements):
            left = format_block(self.other.body.blocks[index], {})
        rows = [(old, new, False) for old, new in zip(left, right, strict=True)]
        return BlockPair(index, index, rows, 0, [])

    def _diff_removed_block(self, index: int) -> BlockPair:
        rows = [(line, "", True) for line in format_block(self.other.body.blocks[index], {})]
        sources = self._read_sources(self.other.notes[index].locations)
        return BlockPair(index, None, rows, len(rows) * self.other.frequencies[index], sources)

    def _diff_variant_block(self, matcher: StatementMatcher, index: int) -> BlockPair:
        block, other_index = self.variant.body.blocks[index], matcher.blocks.get(index)
        lines, frequency = format_block(block, matcher.names), self.variant.frequencies[index]
        other_lines, matches, differing, other_locations = [], {}, set(), []
        if other_index is not None:
            other_block = self.other.body.blocks[other_index]
            other_lines, matches = format_block(other_block, {}), dict(matcher.statements[index])
            if lines[len(block.statements) :] and other_lines[len(other_block.statements) :]:
                matches[len(lines) - 1] = len(other_lines) - 1
            differing = matcher.find_differences(index)
            other_locations = self.other.notes[other_index].locations
            frequency = max(frequency, self.other.frequencies[other_index])
        rows, locations = [], []
        for left, right in _align_rows(len(other_lines), len(lines), matches):
            differs = left is None or right is None or right in differing or right not in matches
            left_text = "" if left is None else other_lines[left]
            rows.append((left_text, "" if right is None else lines[right], differs))
            if differs and right is not None:
                locations += self.variant.notes[index].locations[right : right + 1]
            elif differs and left is not None:
                locations += other_locations[left : left + 1]
        weight = frequency * sum(differs for _, _, differs in rows)
        return BlockPair(other_index, index, rows, weight, self._read_sources(locations))

    def _read_sources(self, locations: list[str]) -> list[SourceLine]:
        counts = Counter(self._record.decode_location(loc) for loc in locations if loc != "-")
        most_common = sorted(line for line, _ in counts.most_common(_MAX_SOURCE_LINES))
        return [read_source_line(file, line) for file, line in most_common]


def _align_rows(left_count: int, right_count: int, matches: dict[int, int]) -> list[_IndexPair]:
    """Return index pairs in right-side order; unmatched left lines precede the next match."""
    unmatched = sorted(set(range(left_count)) - set(matches.values()), reverse=True)
    rows: list[_IndexPair] = []
    pending: list[int] = []
    for right in range(right_count):
        if right not in matches:
            pending.append(right)
            continue
        before = []
        while unmatched and unmatched[-1] < matches[right]:
            before.append(unmatched.pop())
        rows += [*zip_longest(before, pending), (matches[right], right)]
        pending = []
    return [*rows, *zip_longest(reversed(unmatched), pending)]


class ReportDiffer:
    """Diffs the variants of one report, and parses its record only once."""

    def __init__(self, report: Report) -> None:
        self._report, self._record = report, report.read_record()
        self._synonyms: _CalleeNames = {}
        # Map each pruned variant to its final replacement, so that calls to both compare equal.
        replacements = {
            v.symbol: v.compared_with for v in report.verdicts if v.prune and v.compared_with
        }
        for symbol, successor in replacements.items():
            visited = {symbol}
            while successor in replacements and successor not in visited:
                visited.add(successor)
                successor = replacements[successor]
            self._synonyms[symbol] = successor

    def get_cited_line(self, verdict: Verdict) -> SourceLine | None:
        with translate_parse_errors(self._report.path):
            return find_cited_line(verdict, self._record)

    def diff_variant(self, verdict: Verdict) -> VersionDiff | None:
        """Diff `verdict`'s two versions; None if a body was not compiled or too large to record."""
        variant = self._report.get_validated_function(self._record, verdict.symbol)
        other = self._report.get_validated_function(self._record, verdict.compared_with)
        if variant is None or other is None:
            return None
        with translate_parse_errors(self._report.path):
            return VersionDiff(self._record, DiffSide(variant), DiffSide(other), self._synonyms)
