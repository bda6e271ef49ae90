"""Proves that two compilations round identically although GCC was allowed to reassociate.

The test is conservative. Each floating-point value is reduced to a term: its opcode applied to its
operands' terms, with all input data as one leaf. Terms omit lanes and vector types, so a vectorized
loop has the terms of its scalar form. Terms cannot distinguish `(a + b) + c` from `a + (b + c)`, so
a sum of sums, a product of products and any unlisted opcode have no term.
"""

from cloneprune import ir
from cloneprune.ir import opcodes
from cloneprune.ir.operands import Constant, Operand, Uninitialized
from cloneprune.ir.statements import Statement

_SUM, _PRODUCT = "sum", "product"
# Per opcode: its category, and for each operand the category that it could be reassociated with.
_ARITHMETIC = {
    opcodes.PLUS: (_SUM, (_SUM, _SUM)),
    opcodes.MINUS: (_SUM, (_SUM, _SUM)),
    opcodes.MULT: (_PRODUCT, (_PRODUCT, _PRODUCT)),
    **dict.fromkeys(opcodes.MULTIPLY_ADDS, (_SUM, (_PRODUCT, _PRODUCT, _SUM))),
}
_SOURCES = (opcodes.LOAD, opcodes.FLOAT, *opcodes.VEC_UNPACK_FLOAT)
_MOVES = (opcodes.PHI, opcodes.COPY, opcodes.VEC_PERM, opcodes.VEC_DUPLICATE)
_SINKS = (opcodes.STORE, opcodes.RETURN, opcodes.FIX_TRUNC, opcodes.VEC_PACK_FIX_TRUNC)
_DATA = ("", "data")

# A category (_SUM, _PRODUCT or ""), and a key that identifies the value within the category.
type _Term = tuple[str, object]


class _ReassociationPossible(Exception):
    """GCC could have computed a value in a different order."""


def has_same_association(clone: ir.Function, original: ir.Function) -> bool:
    try:
        return _collect_terms(clone) == _collect_terms(original)
    except _ReassociationPossible:
        return False


def _collect_terms(body: ir.Function) -> set[_Term]:
    statements = body.statements
    # The terms that each register can hold, in any lane or iteration.
    results = [s.result for s in statements if s.result and s.type.has_floats]
    values: dict[Operand, set[_Term]] = {result: set() for result in results}
    # Loop-carried values appear in pass 2; a change in pass 3 means that there is no fixed point.
    for _ in range(3):
        previous_count = sum(map(len, values.values()))
        for statement in statements:
            if statement.result in values:
                values[statement.result] |= _evaluate_terms(statement, values)
            elif not _is_sink(statement) and not values.keys().isdisjoint(statement.operands):
                raise _ReassociationPossible
    if previous_count != sum(map(len, values.values())):
        raise _ReassociationPossible
    return {term for terms in values.values() for term in terms if term[0]}


def _is_sink(statement: Statement) -> bool:
    return statement.opcode in _SINKS or statement.opcode.is_call or statement.opcode.is_float_if


def _evaluate_terms(statement: Statement, values: dict[Operand, set[_Term]]) -> set[_Term]:
    opcode = statement.opcode
    if opcode in _SOURCES:
        return {_DATA}
    operands = [values[o] if o in values else {_make_leaf_term(o)} for o in statement.operands]
    if opcode in _MOVES:
        return {term for terms in operands for term in terms if term[1] is not None}
    if opcode not in _ARITHMETIC:
        raise _ReassociationPossible
    category, associative = _ARITHMETIC[opcode]
    pairs = zip(associative, operands, strict=True)
    if any(term[0] == operand_category for operand_category, terms in pairs for term in terms):
        raise _ReassociationPossible
    parts = [frozenset(terms) for terms in operands]
    return {(category, (opcode, frozenset(parts) if opcode.is_commutative else tuple(parts)))}


def _make_leaf_term(operand: Operand) -> _Term:
    """Key a floating-point constant by its lane values; indices and masks get the key None."""
    if not operand.is_literal:
        return _DATA
    if not operand.type.has_floats:
        return "", None
    if not isinstance(operand, Constant):
        return "", type(operand) if isinstance(operand, Uninitialized) else operand
    return "", frozenset([part.literal for part in operand.parts or [operand]])
