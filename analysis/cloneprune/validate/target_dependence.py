"""Static rules for floating-point operations whose GIMPLE does not determine what the machine does.

No run of the interpreter can show these differences, so each rule reads the final code of the clone
and of the original, and returns the source locations at which they may differ.
"""

lazy from collections.abc import Callable

from cloneprune.code.reasons import format_location
from cloneprune.formats.check import DIFFERS, Check
from cloneprune.formats.record import CompiledFunction, Record
from cloneprune.ir import opcodes
from cloneprune.ir.operands import Constant
from cloneprune.ir.snapshots import Snapshot
from cloneprune.ir.statements import Statement
from cloneprune.ir.text import may_use_floats
from cloneprune.ir.types import FLOAT, VECTOR, Type, parse_type
from cloneprune.validate.final_code import FinalCode
from cloneprune.validate.fp_rules import find_loops_at
from cloneprune.validate.x86_comparisons import find_signalling_comparisons
from cloneprune.validate.x86_extrema import find_flushing_selections
from cloneprune.validate.x86_operand_order import find_operand_order

# A function of the clone and the original, and the reason, with "{}" for the location.
type _Rule = tuple[Callable[[FinalCode, FinalCode], set[str]], str]

_EXTREMA = ("min", "max", "fmin", "fmax")
_LANE_EXTREMA = (*_EXTREMA, *[f"cond_{name}" for name in _EXTREMA])
_REDUCED_EXTREMA = tuple([f"reduc_{name}" for name in _EXTREMA])
_TYPE_SUFFIXES = ("", "f", "l", "q", "f16", "f32", "f64", "f128", "f32x", "f64x")
_EXTREMUM_FUNCTIONS = [name + suffix for name in ("fmin", "fmax") for suffix in _TYPE_SUFFIXES]
# AArch64's fminnm and fmaxnm are commutative, and the same in scalar, NEON and SVE form.
_AARCH64_EXTREMUM_TYPES = tuple(map(parse_type, ("f16HF", "f32", "f64")))
_CONVERSIONS = (*opcodes.NARROWING_CONVERSIONS, *opcodes.CONVERSIONS_TO_FLOAT)


def find_target_dependence(
    record: Record, clone: CompiledFunction, original: CompiledFunction, source: Snapshot
) -> Check | None:
    if not may_use_floats(clone.gimple_text) and not may_use_floats(original.gimple_text):
        return None
    rules = source.parse_rules()
    codes = FinalCode(clone, rules), FinalCode(original, rules)
    violations = [
        (reason, locations)
        for find_locations, reason in _RULES[record.architecture]
        if (locations := find_locations(*codes))
    ]
    if not violations:
        return None
    reason, locations = violations[0]
    location = min(locations - {"-"}, default="-")
    # Blame the loops of all violations at once, as there are few retries.
    blamed_locations = set[str]().union(*[locations for _, locations in violations]) - {"-"}
    blamed_loops = find_loops_at(source, blamed_locations)
    return Check(DIFFERS, reason.format(format_location(record, location)), blamed_loops)


def _find_signbit_values(*codes: FinalCode) -> set[str]:
    """The vector form returns 1 where the scalar form returns a mask, so only a test for 0 is safe."""
    return {
        code.locations[statement]
        for code in codes
        for statement, kind in code.kinds.items()
        if kind == "signbit" and statement.type.kind == VECTOR
        if not all(_is_zero_test(code, user) for user in code.users.get(statement.result, []))
    }


def _is_zero_test(code: FinalCode, statement: Statement) -> bool:
    return (
        code.get_comparison(statement) in ("eq", "ne")
        and isinstance(zero := statement.operands[1], Constant)
        and zero.is_zero_vector
        and statement.operands[0] not in statement.operands[2:]
    )


def _list_extrema(code: FinalCode) -> list[Statement]:
    """Empty if the options exclude NaNs and signed zeros, on which alone they are unspecified."""
    if code.rules.assumes_finite and not code.rules.keeps_signed_zeros:
        return []
    return code.list_float_operations(*_LANE_EXTREMA, *_REDUCED_EXTREMA, *_EXTREMUM_FUNCTIONS)


def _find_aarch64_extrema(clone: FinalCode, original: FinalCode) -> set[str]:
    return _find_order_dependence(clone, original, _AARCH64_EXTREMUM_TYPES)


def _find_order_dependence(
    clone: FinalCode, original: FinalCode, commutative_types: tuple[Type, ...] = ()
) -> set[str]:
    """minss and libm's fmin return a fixed operand for equal zeros, yet GCC may swap the operands.

    The assembly shows the order for an instruction, and GIMPLE shows it for a call.
    """
    instructions: dict[str, dict[FinalCode, list[Statement]]] = {}
    calls: dict[FinalCode, set[tuple[str, str, str]]] = {clone: set(), original: set()}
    for code in calls:
        for statement in _list_extrema(code):
            if statement.type.element in commutative_types:
                continue
            if statement.callee:
                calls[code].add((code.locations[statement], *_describe_arguments(code, statement)))
            else:
                location = code.locations[statement]
                instructions.setdefault(location, {clone: [], original: []})[code].append(statement)
    locations: set[str] = set()
    for location, statements in instructions.items():
        new, old = (find_operand_order(code, location, statements[code]) for code in statements)
        if new is None or new != old:
            locations.add(location)
    ambiguous_calls = {call for call in calls[clone] if call[1] == call[2]}
    return locations | {call[0] for call in calls[clone] ^ calls[original] | ambiguous_calls}


def _describe_arguments(code: FinalCode, call: Statement) -> tuple[str, str]:
    """Identifies both arguments in a way that does not depend on the numbering of registers."""
    first, second = (
        f"{code.kinds[definition]} {code.locations[definition]}"
        if (definition := code.definitions.get(operand))
        else str(operand)
        for operand in call.operands[:2]
    )
    if first == second:
        # Loads in an argument list have the location of the call.
        first, second = (
            " ".join(map(str, code.list_base_objects(operand))) for operand in call.operands[:2]
        )
    # GCC always puts a constant last.
    return ("", second) if call.operands[1].is_literal else (first, second)


def _find_extremum_reductions(*codes: FinalCode) -> set[str]:
    """A signalling NaN discards the extremum so far, of which a vector lane holds only a part."""
    return {
        code.locations[statement]
        for code in codes
        if not code.rules.assumes_finite
        for statement in _list_extrema(code)
        if code.kinds[statement] in _REDUCED_EXTREMA
        or (statement.type.kind == VECTOR and code.is_in_cycle(statement))
    }


def _find_xorsign_mismatches(clone: FinalCode, original: FinalCode) -> set[str]:
    """x * copysign(1, y) flushes a denormal x to zero, unless GCC has replaced it with .XORSIGN."""
    if not clone.rules.keeps_signed_zeros:
        return set()
    new = clone.get_locations(clone.list_float_operations(opcodes.XORSIGN))
    old = original.get_locations(original.list_float_operations(opcodes.XORSIGN))
    products = {
        code.locations[product]
        for code in (clone, original)
        for product in code.list_float_operations(opcodes.MULT, opcodes.COND_MUL)
        for operand in product.operands
        if operand in code.definitions and "copysign" in code.kinds[code.definitions[operand]]
    }
    return new ^ old | new & products


def _find_double_roundings(*codes: FinalCode) -> set[str]:
    """The vectorizer may narrow in two steps, and so round twice where the scalar code rounds once."""
    return {
        code.locations[statement]
        for code in codes
        for statement in code.list_float_operations(*opcodes.NARROWING_CONVERSIONS)
        if statement.type.kind == VECTOR and _may_round(code, statement)
        if (source := code.definitions.get(statement.operands[0]))
        and source.opcode in _CONVERSIONS
        and code.locations[source] == code.locations[statement]
        and _may_round(code, source)
    }


def _may_round(code: FinalCode, conversion: Statement) -> bool:
    source, result = code.get_type(conversion.operands[0]).element, conversion.type.element
    return source.count > result.count if source.kind == FLOAT else 2 * source.count > result.count


def _find_discarded_lanes(clone: FinalCode, original: FinalCode) -> set[str]:
    """GCC may add and subtract in every lane, and blend. A discarded lane can raise an exception."""
    if not clone.rules.keeps_exceptions:
        return set()
    return _list_blended_sums(clone) - _list_blended_sums(original)


def _list_blended_sums(code: FinalCode) -> set[str]:
    """The locations of sums and differences whose only use is a permutation of the two."""
    locations: set[str] = set()
    for blend in code.list_float_operations(opcodes.VEC_PERM):
        sources = [
            code.definitions[name] for name in blend.operands[:2] if name in code.definitions
        ]
        if {source.opcode for source in sources} == {opcodes.PLUS, opcodes.MINUS} and all(
            len(code.users[name]) == 1 for name in blend.operands[:2]
        ):
            locations |= code.get_locations(sources)
    return locations


_OPERAND_ORDER = (
    "the minimum or maximum{} depends on operand order for NaNs and zeros, which GCC may change"
)
_SIGNALLING = "the quiet comparison{} may raise an exception on a NaN in the clone"
_FLUSHING = "the minimum or maximum{} may differ for a denormal under denormals-are-zero"
_COMMON_RULES: list[_Rule] = [
    (_find_signbit_values, "signbit{} has another nonzero value in vector code"),
    (_find_extremum_reductions, "the minimum or maximum{} differs after a signalling NaN"),
    (_find_xorsign_mismatches, "the product with copysign{} may flush other denormals to zero"),
    (_find_discarded_lanes, "the sum{} is computed in unused lanes, which may raise an exception"),
    (_find_double_roundings, "the conversion{} rounds twice in vector code"),
]
_RULES: dict[str, list[_Rule]] = {
    "x86-64": [
        (_find_order_dependence, _OPERAND_ORDER),
        (find_signalling_comparisons, _SIGNALLING),
        (find_flushing_selections, _FLUSHING),
        *_COMMON_RULES,
    ],
    "aarch64": [(_find_aarch64_extrema, _OPERAND_ORDER), *_COMMON_RULES],
}
