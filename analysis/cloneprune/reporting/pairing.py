"""Matches the blocks and statements of a variant with those of another version, for a diff.

The result is only for display; code/equivalence.py decides equivalence. Blocks are matched first.
Each statement is then matched with one that computes the same value from matched SSA names, or else
with a similar one, and its result is renamed to that statement's. A difference therefore appears
once, and not again in every dependent statement.
"""

import difflib
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import partial

from cloneprune import ir
from cloneprune.graphs.dag import ValueDag, get_canonical_edges
from cloneprune.graphs.dependence import compute_memory_dependences
from cloneprune.graphs.order import compute_reverse_postorder
from cloneprune.ir.operands import Constant, Operand, SsaName, get_ssa_name
from cloneprune.ir.statements import Statement

_MIN_SIMILARITY = 0.4
# Candidates compared with each unmatched block; keeps the time near linear in the block count.
_MAX_CANDIDATES = 100
# The canonical names of equivalent callees, and of equivalent read-only globals.
type Synonyms = tuple[dict[str, str], dict[Operand, str]]
type _Names = dict[Operand, Operand]
# A key function for the variant's statements, and the keys of the other block's statements.
type _Key = tuple[Callable[[Statement], Hashable], Sequence[Hashable]]


def match_blocks(variant: ir.Function, other: ir.Function) -> dict[int, int]:
    """Map block indices of `variant` to those of similar blocks in `other`."""
    order, shape = _order_blocks(variant)
    other_order, other_shape = _order_blocks(other)
    if shape == other_shape:
        return dict(zip(order, other_order, strict=True))
    fingerprints, other_fingerprints = _fingerprint_blocks(variant), _fingerprint_blocks(other)
    keys = [frozenset(fingerprints[block].items()) for block in order]
    other_keys = [frozenset(other_fingerprints[block].items()) for block in other_order]
    runs = difflib.SequenceMatcher(a=keys, b=other_keys).get_matching_blocks()
    pairs = {
        order[start + offset]: other_order[other_start + offset]
        for start, other_start, length in runs
        for offset in range(length)
    }
    matched = set(pairs.values())
    unmatched = [block for block in order if block not in pairs]
    other_unmatched = [block for block in other_order if block not in matched]
    scored_pairs = []
    for index, block in enumerate(unmatched):
        start = max(0, index * len(other_unmatched) // len(unmatched) - _MAX_CANDIDATES // 2)
        for candidate in other_unmatched[start : start + _MAX_CANDIDATES]:
            features, other_features = fingerprints[block], other_fingerprints[candidate]
            common_count = (features & other_features).total()
            similarity = 2 * common_count / (features.total() + other_features.total())
            if similarity >= _MIN_SIMILARITY:
                scored_pairs.append((-similarity, block, candidate))
    for _, block, candidate in sorted(scored_pairs):
        if block not in pairs and candidate not in matched:
            pairs[block] = candidate
            matched.add(candidate)
    return pairs


def _order_blocks(body: ir.Function) -> tuple[list[int], list[list[int]]]:
    graph = [[successor for _, successor in get_canonical_edges(block)] for block in body.blocks]
    order = compute_reverse_postorder(graph)
    numbers = {block: number for number, block in enumerate(order)}
    return order, [[numbers[successor] for successor in graph[block]] for block in order]


def _fingerprint_blocks(body: ir.Function) -> list[Counter[Hashable]]:
    """Return each block's multiset of opcodes, source locations and successor count."""
    return [
        Counter([len(b.successors), *map(_classify_opcode, b.statements), *set(notes.locations)])
        for b, notes in zip(body.blocks, body.parse_notes(), strict=True)
    ]


def _classify_opcode(statement: Statement) -> str:
    return "branch" if statement.opcode.is_branch else statement.opcode.text


class StatementMatcher:
    def __init__(self, variant: ir.Function, other: ir.Function, synonyms: Synonyms) -> None:
        self._variant, self._other, self._dag = variant, other, ValueDag()
        self._callee_names, self._constant_names = synonyms
        self.blocks = match_blocks(variant, other)
        # Maps each SSA name of the variant to the name that the diff displays.
        numbered = enumerate(variant.definitions, len(other.definitions) + 1)
        self.names: _Names = {name: get_ssa_name(number) for number, name in numbered}
        # For each matched block of the variant, maps statement indices to those in the other block.
        self.statements: dict[int, dict[int, int]] = {block: {} for block in self.blocks}
        self._uses, self._other_uses = _collect_uses(variant), _collect_uses(other)
        self._other_values = {
            block: [self._get_value_key(s, {}) for s in other.blocks[other_block].statements]
            for block, other_block in self.blocks.items()
        }
        for block in sorted(self.blocks):
            self._match_statements(block)

    def find_differences(self, index: int) -> set[int]:
        """Return the statements that differ in block `index`; the end index denotes its edges."""
        block, other_block = self._variant.blocks[index], self._other.blocks[self.blocks[index]]
        matches, values = self.statements[index], self._other_values[index]
        differences = set()
        for source, other in matches.items():
            if (statement := block.statements[source]).is_phi:
                is_same = self._is_same_phi(statement, other_block.statements[other])
            else:
                is_same = self._get_value_key(statement, self.names) == values[other]
            if not is_same:
                differences.add(source)
        for source, dependences in compute_memory_dependences(block.statements).items():
            if source in matches and any(matches.get(d, -1) > matches[source] for d in dependences):
                differences.add(source)
        edges = [(label, self.blocks.get(target)) for label, target in get_canonical_edges(block)]
        if edges != get_canonical_edges(other_block):
            differences.add(len(block.statements) - bool(self._variant.get_branch(index)))
        return differences

    def _match_statements(self, block: int) -> None:
        others = self._other.blocks[self.blocks[block]].statements
        values, get_value = (
            self._other_values[block],
            partial(self._get_value_key, names=self.names),
        )
        uses = list(zip(values, [self._other_uses.get(s.result) for s in others], strict=True))
        by_use: _Key = (lambda s: (get_value(s), self._uses.get(s.result)), uses)
        self._match_by_keys(block, [by_use, (get_value, values)])
        similar = [(key, list(map(key, others))) for key in (_get_shape_key, _classify_opcode)]
        self._match_by_keys(block, [(get_value, values), *similar])

    def _match_by_keys(self, block: int, keys: list[_Key]) -> None:
        """Match each unmatched statement of `block` by the first of `keys` that has a candidate."""
        matches, others = self.statements[block], self._other.blocks[self.blocks[block]].statements
        if not (unmatched := set(range(len(others))) - set(matches.values())):
            return
        buckets: dict[tuple[int, Hashable], list[int]] = {}
        for level, (_, other_keys) in enumerate(keys):
            for other_index in sorted(unmatched, reverse=True):
                buckets.setdefault((level, other_keys[other_index]), []).append(other_index)
        for index, statement in enumerate(self._variant.blocks[block].statements):
            for level, (key, _) in enumerate(keys):
                if index in matches:
                    break
                candidates = buckets.get((level, key(statement)), [])
                while candidates and candidates[-1] not in unmatched:
                    candidates.pop()
                if candidates:
                    match = matches[index] = candidates.pop()
                    unmatched.remove(match)
                    self.names.update(zip(statement.results, others[match].results, strict=False))

    def _get_operand_key(self, operand: Operand, names: _Names) -> str:
        return str(names.get(operand) or self._constant_names.get(operand, operand))

    def _get_value_key(self, statement: Statement, names: _Names) -> Hashable:
        keys = {operand: self._get_operand_key(operand, names) for operand in statement.operands}
        if not statement.is_phi:
            return self._dag.add_block([statement], {**keys}, callee_names=self._callee_names)[0]
        # SSA names on back edges are matched later, so they cannot be part of a PHI's key.
        edges = zip(statement.incoming_blocks, statement.operands, strict=True)
        inputs = [op for src, op in edges if src < statement.block or not isinstance(op, SsaName)]
        return statement.type, tuple(sorted(keys[operand] for operand in inputs))

    def _is_same_phi(self, phi: Statement, other: Statement) -> bool:
        renamed = [self._get_operand_key(operand, self.names) for operand in phi.operands]
        actual = dict(zip(map(self.blocks.get, phi.incoming_blocks), renamed, strict=True))
        operands = [self._get_operand_key(operand, {}) for operand in other.operands]
        expected = dict(zip(other.incoming_blocks, operands, strict=True))
        return phi.type == other.type and actual == expected


def _get_shape_key(statement: Statement) -> Hashable:
    return statement.opcode, statement.type, statement.shape, statement.callee


def _collect_uses(body: ir.Function) -> dict[Operand, Hashable]:
    """Return each SSA name's use signature, to distinguish counters that start equal."""
    uses: dict[Operand, list[tuple[str, tuple[Operand, ...]]]] = {}
    for statement in body.statements:
        constants = [op for op in statement.operands if isinstance(op, Constant) and op.is_numeric]
        for operand in statement.operands:
            if isinstance(operand, SsaName):
                uses.setdefault(operand, []).append(
                    (_classify_opcode(statement), tuple(sorted(constants)))
                )
    return {name: tuple(sorted(name_uses)) for name, name_uses in uses.items()}
