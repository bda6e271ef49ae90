"""Detects whether two compilations of one source can give different floating-point results."""

from cloneprune import ir
from cloneprune.formats.record import CompiledFunction
from cloneprune.ir.text import may_fuse
lazy from cloneprune.ir import opcodes
lazy from cloneprune.ir.operands import Operand
lazy from cloneprune.ir.statements import Statement
lazy from cloneprune.ir.types import VECTOR

_FMA_FUNCTIONS = ("fma", "fmaf", "fmal")
_EXACT_STORES = ("st(", "fstpt", "TBYTE")


def _is_arithmetic(statement: Statement) -> bool:
    return not (statement.is_phi or statement.opcode.is_move or statement.opcode.is_call)


def collect_operations(body: ir.Function) -> set[object]:
    """Return each floating-point opcode with its operands' opcodes, to expose reassociation."""
    statements = [s for s in body.statements if _is_arithmetic(s) and s.type.has_floats]
    producers = {statement.result: statement.opcode.text for statement in statements}
    return {
        (s.opcode, s.type, *sorted([producers.get(operand, "") for operand in s.operands]))
        for s in statements
    }


def may_reassociate(variant: CompiledFunction, other: CompiledFunction, is_fast_math: bool) -> bool:
    """Whether GCC was allowed to reassociate or approximate differently in the two functions.

    Besides -ffast-math, "omp simd" allows that in reductions and calls.
    """
    for function in (variant, other):
        if any(callee.startswith("_ZGV") for callee in function.machine_callees):
            return True
        for statement in function.body.statements:
            is_vector_reduction = statement.is_phi and statement.type.kind == VECTOR
            if statement.type.has_floats and (
                is_vector_reduction
                or statement.opcode is opcodes.REDUC_PLUS
                or (is_fast_math and _is_arithmetic(statement))
            ):
                return True
    return False


def count_x87_roundings(function: CompiledFunction) -> int:
    """Count the x87 stores that round; register allocation decides where they occur."""
    if "fst" not in function.machine.text:
        return 0
    return sum(
        line.startswith("fst") and not any(part in line for part in _EXACT_STORES)
        for line in function.machine.get_instructions()
    )


def has_same_contractions(clone: CompiledFunction, original: CompiledFunction) -> bool:
    """Whether both functions contract the same source multiplications, in every copy of them."""
    return not _find_mismatches(clone, original)


def find_contraction_mismatches(clone: CompiledFunction, original: CompiledFunction) -> set[str]:
    """Return the known source locations that make `has_same_contractions` false."""
    return _find_mismatches(clone, original) - {"-"}


def _find_mismatches(clone: CompiledFunction, original: CompiledFunction) -> set[str]:
    """Return the locations ("-" if unknown) whose FMA contraction differs or is inconsistent.

    Without -ffast-math, contraction is the only way in which GCC may change floating-point results.
    """
    if not may_fuse(clone.gimple_text) and not may_fuse(original.gimple_text):
        return set()
    mismatches: set[str] = set()
    for classify in (_classify_contractions, _classify_negations):
        (first, second), (old_first, old_second) = classify(clone.body), classify(original.body)
        mismatches |= first ^ old_first | second ^ old_second | first & second
    return mismatches


def _classify_negations(body: ir.Function) -> tuple[set[str], set[str]]:
    """Return the locations of the FMAs whose result is negated, and those of the other FMAs.

    GCC folds -fma(a, b, c) into fma(-a, b, -c), which is +0 where the former is -0.
    """
    definitions = body.definitions
    pending = [statement for statement in body.statements if statement.opcode.is_negation]
    negated: set[Operand] = set()
    while pending:
        for operand in pending.pop().operands:
            if operand in definitions and operand not in negated:
                negated.add(operand)
                if definitions[operand].opcode.preserves_sign:
                    pending.append(definitions[operand])
    fused = [s for s in body.statements if s.type.has_floats and _is_fused(s)]
    negated_locations = {body.get_location(s) for s in fused if s.result in negated}
    return negated_locations, {body.get_location(s) for s in fused if s.result not in negated}


def _is_fused(statement: Statement) -> bool:
    return statement.callee in _FMA_FUNCTIONS or statement.opcode.is_fused


def _classify_contractions(body: ir.Function) -> tuple[set[str], set[str]]:
    """Return the locations of FMAs, and those of uncontracted products and their consumers."""
    fused, separate, products = set(), set(), set()
    for statement in body.statements:
        if not statement.type.has_floats:
            continue
        location = body.get_location(statement)
        if _is_fused(statement):
            fused.add(location)
        elif statement.opcode.is_multiplication:
            separate.add(location)
            products.add(statement.result)
        elif statement.opcode is opcodes.VEC_DUPLICATE:
            products.update([statement.result] * (statement.operands[0] in products))
        elif _is_arithmetic(statement) and not products.isdisjoint(statement.operands):
            separate.add(location)
    return fused, separate
