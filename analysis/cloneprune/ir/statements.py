"""Statements, and the basic blocks and edges of the control-flow graph."""

from cloneprune.ir import opcodes
from cloneprune.ir.enumeration import Enum
from cloneprune.ir.opcodes import parse_opcode
from cloneprune.ir.operands import Decl, Operand, parse_operand, parse_shape
from cloneprune.ir.types import parse_type


class Effect(Enum):
    """A statement's possible side effect."""

    PURE = "-"
    TRAPS = "t"
    READS = "r"
    WRITES = "w"
    BARRIER = "b"


class EdgeKind(Enum):
    NEXT = "next"
    THEN = "then"
    ELSE = "else"
    UNWIND = "unwind"
    ABNORMAL = "abnormal"
    DEFAULT = "default"
    CASE = ""


_EFFECTS = {member.value: member for member in vars(Effect).values() if type(member) is Effect}
_KINDS = {member.value: member for member in vars(EdgeKind).values() if type(member) is EdgeKind}


class MemoryLocation:
    """A half-open range of bits in a variable, or in the object that a pointer points to."""

    def __init__(self, text: str) -> None:
        base, *bits = text.split(" ")
        self.base = parse_operand(base)
        self.start = int(bits[0]) if bits else float("-inf")
        self.end = self.start + int(bits[1]) if bits else float("inf")


def may_overlap(first: MemoryLocation | None, second: MemoryLocation | None) -> bool:
    """A `first` or `second` of None is an unknown location."""
    if first is None or second is None:
        return True
    if first.base is second.base:
        return first.start < second.end and second.start < first.end
    # A pointer may alias any object, and two globals may alias; other variables are distinct.
    if isinstance(first.base, Decl) and isinstance(second.base, Decl):
        return first.base.is_global and second.base.is_global
    return True


class Statement:
    """`operands` are the leaves of its expression trees, and `shape` is their structure."""

    __slots__ = (
        *("_memory_text", "block", "callee", "effect", "incoming_blocks", "is_phi", "opcode"),
        *("operands", "result", "results", "shape", "type"),
    )

    def __init__(self, row: str, block: int) -> None:
        effect, opcode, result, type_text, shape, operands, self._memory_text = row.split("\t")
        self.block = block
        self.effect, self.opcode = _EFFECTS[effect], parse_opcode(opcode)
        # `result` is MISSING without an SSA definition. An `asm` has its outputs in `results` only.
        self.result = parse_operand(result)
        self.results = list(map(parse_operand, result.split()))
        # The type of the result, or of the stored value.
        self.type = parse_type(type_text)
        self.shape = parse_shape(shape)
        self.operands = list(map(parse_operand, operands.split(" ")[:-1]))
        self.callee = ""
        self.is_phi = self.opcode is opcodes.PHI
        # For a PHI, the predecessor block of each operand.
        self.incoming_blocks = tuple(map(int, shape.split())) if self.is_phi else ()

    def get_incoming_value(self, block: int) -> Operand:
        return self.operands[self.incoming_blocks.index(block)]

    def get_memory_location(self) -> MemoryLocation | None:
        return MemoryLocation(self._memory_text) if self._memory_text else None

    def get_target_and_arguments(self) -> tuple[Operand | None, list[Operand]]:
        """Return the assigned memory reference, if any, and the other expression trees."""
        if self.is_phi or self.opcode is opcodes.ASM:
            return None, self.operands
        return self.shape.build_trees(self.operands)

    def is_plain_copy(self) -> bool:
        return self.opcode is opcodes.COPY and self.shape.is_unary

    def has_no_side_effects(self) -> bool:
        """Whether the statement is neither a memory access nor a barrier. It may still trap."""
        return self.effect is Effect.PURE or self.effect is Effect.TRAPS

    def is_computed(self) -> bool:
        """Whether the result depends only on the operands."""
        return self.has_no_side_effects() and not self.is_phi


class Edge:
    __slots__ = ("destination", "kind", "label", "source")

    def __init__(self, text: str, source: int) -> None:
        # The label is a key for sorting and matching: it combines the kind and the cases.
        self.label, _, destination = text.rpartition(">")
        self.source, self.destination = source, int(destination)
        self.kind = _KINDS[self.label.partition("case=")[0]]

    def get_cases(self) -> list[list[Operand]]:
        """For an edge out of a switch: each case's value, or its lower and upper bounds."""
        cases = self.label.split("case=")[1:]
        return [list(map(parse_operand, case.split("="))) for case in cases]

    def is_exceptional(self) -> bool:
        return self.kind in (EdgeKind.UNWIND, EdgeKind.ABNORMAL)


class Block:
    __slots__ = ("edges", "statements", "successors")

    def __init__(self, edges: str, index: int) -> None:
        self.edges = [Edge(text, index) for text in edges.split()]
        self.successors = [edge.destination for edge in self.edges]
        self.statements: list[Statement] = []

    def get_successor(self, kind: EdgeKind) -> int:
        return next(edge.destination for edge in self.edges if edge.kind is kind)


class BlockNotes:
    """A block's metadata: profile estimates, immediate dominator and source locations."""

    def __init__(self, row: str) -> None:
        frequency, dominator, probabilities, locations = row.split("\t")
        self.gcc_frequency = float(frequency)
        self.gcc_dominator = int(dominator) if dominator else None
        # One probability for each successor; negative if GCC has no estimate.
        edges = [text.partition("/") for text in probabilities.split()]
        self.gcc_probabilities = [float(probability) for probability, _, _ in edges]
        # Maps the index of an outgoing edge to the number of the loop that it exits.
        self.exited_loops: dict[int, int] = {}
        # Format 1 records the loop's iteration count instead, which sets the exit probability.
        self.probabilities = self.gcc_probabilities
        for index, (_, _, loop) in enumerate(edges):
            if loop.startswith("L"):
                self.exited_loops[index] = int(loop[1:])
            elif loop:
                self.probabilities = [1 - 1 / int(loop)] * 2
                self.probabilities[index] = 1 / int(loop)
        # Each statement's source location, in the encoding that `Record` resolves.
        self.locations = locations.split()
