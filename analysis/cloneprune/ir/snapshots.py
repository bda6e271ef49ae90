"""A function's GIMPLE before the loop and vector passes, after them, and at the end.

A register or variable has one name in all three.
"""

from cloneprune import ir
from cloneprune.formats.syntax import Section, escape_field, split_rows, unescape_field
lazy from cloneprune.ir.function import GimpleLoop
lazy from cloneprune.ir.opcodes import parse_opcode
lazy from cloneprune.ir.operands import Operand, parse_operand
lazy from cloneprune.ir.types import parse_leading_number, parse_type

SECTION = "snapshot"
STAGES = ("before", "after", "final")


class VariableInfo:
    """A variable in memory."""

    def __init__(self, row: str) -> None:
        decl, type_text, size, alignment, contents = row.split("\t")
        self.decl = parse_operand(decl)
        self.type = parse_type(type_text)
        # The size in bytes; 0 for a variable size.
        self.size = parse_leading_number(size)
        self.alignment = int(alignment)
        # The initializer of a read-only variable; otherwise empty.
        self.contents = bytes.fromhex(contents.strip("?"))
        # True if GCC may fold loads from the variable, but its initializer was not recorded.
        self.has_hidden_contents = contents == "?"


class ValueRange:
    """GCC's nonzero bits and value range of an integer or pointer, all sign-extended."""

    def __init__(self, text: str) -> None:
        self.possible_bits, *bounds = map(int, text.split())
        self.intervals = list(zip(bounds[::2], bounds[1::2], strict=True))


class SemanticRules:
    """The assumptions that the compiler options permit, and the semantics that they preserve."""

    def __init__(self, text: str, comparisons: str) -> None:
        options = text.split()
        self.integers_wrap = "wrapv" in options
        self.keeps_exceptions = "trapping-math" in options
        self.assumes_finite = "finite-math" in options
        self.keeps_signed_zeros = "signed-zeros" in options
        self.may_add_stores = "store-races" in options
        self.may_change_rounding = "rounding-math" in options
        # A pragma or an inlined `restrict` promises that some accesses are independent.
        self.assumes_independence = "independence" in options
        # The function ends the lifetime of an object that is not its own variable.
        self.has_indirect_clobbers = "indirect-clobbers" in options
        # Some statements name a comparison by this GCC's number for it.
        self.comparisons = {
            int(number): parse_opcode(name)
            for number, name in map(str.split, split_rows(comparisons))
        }


class Snapshot:
    def __init__(self, parts: dict[str, str]) -> None:
        self._parts = parts
        self.text = parts["gimple"]

    def has_vectors(self) -> bool:
        return any(f"\tv{letter}" in self.text for letter in "x123468")

    def has_floats(self) -> bool:
        return "\tf" in self.text or ".f" in self.text

    def has_scalable_vectors(self) -> bool:
        return "\tvx" in self.text

    def parse_function(self) -> ir.Function:
        """Parse the snapshot, and remove dead statements from its blocks."""
        callees = list(map(unescape_field, split_rows(self._parts["callees"])))
        function = ir.Function(self.text, callees, self._parts["notes"], loops=self._parts["loops"])
        function.remove_dead_statements()
        return function

    def parse_loops(self) -> list[GimpleLoop]:
        return [GimpleLoop(row) for row in split_rows(self._parts["loops"])]

    def parse_variables(self) -> list[VariableInfo]:
        return [VariableInfo(row) for row in split_rows(self._parts["variables"])]

    def parse_ranges(self) -> dict[Operand, ValueRange]:
        """Only the first snapshot records value ranges and semantic options."""
        rows = (row.split("\t") for row in split_rows(self._parts.get("ranges", "")))
        return {parse_operand(leaf): ValueRange(text) for leaf, text in rows}

    def parse_rules(self) -> SemanticRules:
        return SemanticRules(self._parts["rules"], self._parts["comparisons"])


def find_snapshots(sections: list[Section], symbol: str) -> list[Snapshot]:
    """Return one snapshot per stage from the last compilation of `symbol`, or an empty list."""
    parts: dict[str, dict[str, str]] = {}
    escaped_symbol = escape_field(symbol)
    for (owner, stage, part), rows in sections:
        if owner == escaped_symbol:
            parts.setdefault(stage, {})[part] = rows
    return [Snapshot(parts[stage]) for stage in STAGES] if len(parts) == len(STAGES) else []
