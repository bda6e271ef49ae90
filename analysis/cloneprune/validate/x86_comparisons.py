"""The rule for the instructions that GCC chooses for quiet floating-point comparisons on x86-64.

A comparison and a selection may become a branch, a mask or a min or max instruction. These differ
in the exceptions that they raise, and GIMPLE does not show which.
"""

from cloneprune.formats.machine import get_mnemonic
from cloneprune.ir.statements import Effect, Statement
from cloneprune.ir.types import VECTOR
from cloneprune.validate.final_code import FinalCode

SYMMETRIC_COMPARISONS = ("eq", "ne", "ordered", "unordered")
# The comparisons whose mask instructions raise the exceptions that GIMPLE specifies, or fewer.
SAFE_COMPARISONS = (*SYMMETRIC_COMPARISONS, "lt", "le", "gt", "ge", "ltgt")
_QUIET_MASK_PREFIXES = ("cmpeqs", "cmpneqs", "cmpords", "cmpunords")
SCALAR_SUFFIXES, VECTOR_SUFFIXES = ("ss", "sd", "sh"), ("ps", "pd", "ph")
EXTREMUM_PREFIXES = ("min", "max")
_SQRT_FUNCTIONS = ("sqrt", "sqrtf", "sqrtl")


def list_instructions(
    code: FinalCode, prefixes: tuple[str, ...], suffixes: tuple[str, ...]
) -> list[tuple[str, str]]:
    """The mnemonic, without AVX's prefix, and the location of each matching instruction."""
    return [
        (name, location)
        for block in code.function.machine.parse_blocks()
        for instruction, location in zip(block.instructions, block.locations, strict=True)
        if (name := get_mnemonic(instruction).removeprefix("v")).startswith(prefixes)
        and name.endswith(suffixes)
    ]


def is_vector_comparison(code: FinalCode, statement: Statement) -> bool:
    return code.get_type(statement.operands[0]).kind == VECTOR


def _guards_sqrt_call(code: FinalCode, test: Statement) -> bool:
    """GCC calls sqrt only for an argument that sets errno, and cannot if-convert that call."""
    body = code.function.body
    return test.opcode.is_if and any(
        statement.callee in _SQRT_FUNCTIONS and statement.effect in (Effect.WRITES, Effect.BARRIER)
        for successor in body.graph[test.block]
        if len(body.in_edges[successor]) == 1
        for statement in body.blocks[successor].statements
    )


def find_signalling_comparisons(clone: FinalCode, original: FinalCode) -> set[str]:
    """Only a scalar ucomiss is quiet for isless, isfinite and the like; GCC's masks all signal.

    An instruction from RTL if-conversion lacks its comparison's location, so any signalling
    instruction that the original does not have is attributed to every scalar quiet comparison.
    """
    if not clone.rules.keeps_exceptions or clone.rules.assumes_finite:
        return set()
    quiet = [
        statement
        for statement in clone.list_float_comparisons()
        if clone.get_comparison(statement) not in SAFE_COMPARISONS
        if not _guards_sqrt_call(clone, statement)
    ]
    if vector_comparisons := [test for test in quiet if is_vector_comparison(clone, test)]:
        return clone.get_locations(vector_comparisons)
    if not quiet:
        return set()
    new, old = (
        set(list_instructions(code, ("cmp", *EXTREMUM_PREFIXES), SCALAR_SUFFIXES))
        for code in (clone, original)
    )
    is_safe = all(name.startswith(_QUIET_MASK_PREFIXES) for name, _ in new - old)
    return set() if is_safe else clone.get_locations(quiet)
