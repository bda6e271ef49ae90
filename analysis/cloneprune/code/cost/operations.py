"""The model CPU, and the resources that each instruction uses.

It is a wide out-of-order core with 32-byte vector units, like those of the last ten years. Where
they differ much, as in gathers and masked stores, it is like the slower ones.
"""

lazy from collections.abc import Callable

# The execution resources that instructions compete for.
ISSUE, LOADS, STORES, VECTORS, SHUFFLES, MULTIPLIERS, DIVIDER, BRANCHES = range(8)
# The reciprocal throughput of each resource, in cycles per use.
CYCLES_PER_USE = (1 / 5, 1 / 2.5, 1.0, 1 / 3.5, 1 / 1.9, 1 / 2, 1.0, 1 / 1.5)

LOAD_LATENCY = 5.0
# The cost factor of 64-byte operations, which some CPUs split in two and others downclock for.
_WIDEST_USES = 1.5
_UNIT_BYTES = 32

FLAGS = "flags"


class CostClass:
    """The latency and resource usage of a class of instructions, excluding memory operands."""

    def __init__(self, latency: float, uses: dict[int, float], issued: float = 1) -> None:
        self.latency = latency
        self.uses = {ISSUE: issued, **uses}


FREE = CostClass(0, {}, issued=0)
MOVE = CostClass(0, {})
SIMPLE = CostClass(1, {})
SLOW_SIMPLE = CostClass(2, {}, issued=2)
BIT_SCAN = CostClass(3.5, {}, issued=7)
MULTIPLY = CostClass(3, {MULTIPLIERS: 2})
DIVIDE = CostClass(14, {DIVIDER: 7}, issued=2)
BRANCH = CostClass(0, {BRANCHES: 1}, issued=0.3)
# A call, including a small callee such as __popcountdi2.
CALL = CostClass(8, {BRANCHES: 4}, issued=35)
# A memcpy, memmove or memset call, which replaces a loop that GCC has recognized.
MEMORY_CALL = CostClass(8, {BRANCHES: 4}, issued=120)
# Atomic operations, fences and string instructions.
SERIAL = CostClass(20, {}, issued=100)
ATOMIC_CALL = CostClass(28, {BRANCHES: 4}, issued=135)

VECTOR = CostClass(1, {VECTORS: 1})
VECTOR_SHIFT = CostClass(1, {VECTORS: 1, SHUFFLES: 0.8})
VECTOR_MULTIPLY = CostClass(3, {VECTORS: 1, MULTIPLIERS: 1})
SLOW_VECTOR_MULTIPLY = CostClass(6, {VECTORS: 2, MULTIPLIERS: 2})
FLOAT_ADD = CostClass(3, {VECTORS: 1.2})
FLOAT_COMPARE = CostClass(2, {VECTORS: 1.2})
FLOAT_MULTIPLY = CostClass(3.5, {VECTORS: 1, MULTIPLIERS: 1})
FUSED = CostClass(4, {VECTORS: 1, MULTIPLIERS: 1})
FLOAT_DIVIDE = CostClass(12, {VECTORS: 1, DIVIDER: 4})
SQUARE_ROOT = CostClass(17, {VECTORS: 1, DIVIDER: 6.5})
CONVERT = CostClass(4, {VECTORS: 1.5, SHUFFLES: 0.7})
SHUFFLE = CostClass(1, {VECTORS: 1, SHUFFLES: 1})
# A shuffle across the 16-byte lanes of a vector.
CROSSING = CostClass(3.5, {VECTORS: 1, SHUFFLES: 2.2})
# A move between a vector register and a general register.
TRANSFER = CostClass(3, {VECTORS: 1, SHUFFLES: 1.2})
LANE_TRANSFER = CostClass(4, {VECTORS: 2, SHUFFLES: 1.5}, issued=2)
HORIZONTAL = CostClass(6, {VECTORS: 3, SHUFFLES: 3}, issued=3)
MASKED_LOAD = CostClass(2, {VECTORS: 1})


def make_gather(lanes: float) -> CostClass:
    return CostClass(12 + lanes, {LOADS: lanes}, issued=10 + 6 * lanes)


def make_masked_store(lanes: float) -> CostClass:
    """Return the cost of a store whose mask is a vector register, as before AVX-512."""
    return CostClass(0, {}, issued=10 + 4 * lanes)


def classify_call(callee: str) -> CostClass:
    if callee.startswith(("__aarch64_", "__atomic_", "__sync_")):
        return ATOMIC_CALL
    return MEMORY_CALL if callee.startswith(("memcpy", "memmove", "memset")) else CALL


def make_scatter(lanes: float) -> CostClass:
    return CostClass(0, {STORES: lanes}, issued=8 + 6 * lanes)


class MachineOp:
    """A decoded instruction. Register names are normalized to be independent of width."""

    def __init__(self, cost: CostClass, vector_bytes: int = 0) -> None:
        self.latency = cost.latency
        self.uses = dict(cost.uses)
        # The additional uses on a CPU whose shuffle units take a 32-byte vector in two halves.
        self.split_shuffle_uses = cost.uses.get(SHUFFLES, 0) if vector_bytes == _UNIT_BYTES else 0
        if vector_bytes > _UNIT_BYTES:
            for resource in cost.uses.keys() - {ISSUE}:
                self.uses[resource] *= _WIDEST_USES
        self.reads: list[str] = []
        self.writes: list[str] = []
        # The text of the memory operand that is loaded or stored, and the registers in its address.
        self.load_operand = self.store_operand = ""
        self.address: list[str] = []
        # The size of a vector memory access; 1 for a scalar access.
        self.bytes = 1
        # The register that the instruction increments by the constant `step`, if any.
        self.induction_register, self.step = "", 0

    def add_load(self, operand: str, vector_bytes: int) -> None:
        self.load_operand, self.bytes = operand, vector_bytes or 1
        self._add_use(LOADS, _count_memory_uses(vector_bytes))

    def add_store(self, operand: str, vector_bytes: int) -> None:
        self.store_operand, self.bytes = operand, vector_bytes or 1
        self._add_use(STORES, _count_memory_uses(vector_bytes))

    def set_induction_step(self, registers: list[str], step: int) -> None:
        if registers and step:
            self.induction_register, self.step = registers[0], step

    def _add_use(self, resource: int, count: float) -> None:
        self.uses[resource] = self.uses.get(resource, 0) + count


def _count_memory_uses(vector_bytes: int) -> float:
    """Wide accesses cost more: they split cache lines more often and exceed L2 bandwidth."""
    if vector_bytes > _UNIT_BYTES:
        return _count_memory_uses(_UNIT_BYTES) * _WIDEST_USES
    return max(1, vector_bytes / 20)


class DecodeCache(dict[str, MachineOp]):
    """Maps instruction text to its decoded form, decoding on first use."""

    def __init__(self, decode: Callable[[str], MachineOp]) -> None:
        self._decode = decode

    def __missing__(self, instruction: str) -> MachineOp:
        operation = self[instruction] = self._decode(instruction)
        return operation


class CostTable(dict[str, CostClass]):
    """Maps a mnemonic to its cost class, by the longest matching prefix."""

    def __init__(self, default: CostClass, prefixes: dict[CostClass, str]) -> None:
        self._default = default
        self._classes = {key: cost for cost, text in prefixes.items() for key in text.split()}

    def __missing__(self, name: str) -> CostClass:
        candidates = (name[:length] for length in range(len(name), 0, -1))
        cost = self[name] = next(filter(None, map(self._classes.get, candidates)), self._default)
        return cost


def split_instruction(instruction: str) -> tuple[str, list[str]]:
    """Return the mnemonic and the operands, ignoring commas inside brackets."""
    name, *rest = instruction.split(None, 1)
    operands: list[str] = []
    is_open = False
    for piece in rest[0].split(",") if rest else ():
        if is_open:
            operands[-1] += "," + piece
        else:
            operands.append(piece.strip())
        if is_open or not piece.isalnum():
            shape = operands[-1].translate(_BRACKETS)
            is_open = shape.count("(") > shape.count(")")
    return name, operands


def parse_constant(operand: str) -> int:
    """Return the value of `operand` if it is a decimal immediate, and otherwise 0."""
    digits = operand.lstrip("$#")
    return int(digits) if digits.removeprefix("-").isdecimal() else 0


def parse_registers(operand: str, names: dict[str, str]) -> list[str]:
    return [names[token] for token in operand.translate(_SEPARATORS).split() if token in names]


_BRACKETS = str.maketrans("[{]}", "(())")
_SEPARATORS = str.maketrans("%()[]{},+-*/.:!", " " * 15)
