"""The rule for `x < y ? x : y` on x86-64.

Under denormals-are-zero, a min or max instruction gives 0 where a branch or a mask gives x. GIMPLE
does not show which GCC chooses, so the rule matches its selections with the assembly's instructions.
"""

from cloneprune.interpreter.floats import compile_comparison
from cloneprune.interpreter.values import CpuState, evaluate_constant, is_float
from cloneprune.ir import opcodes
from cloneprune.ir.operands import Constant, Operand
from cloneprune.ir.statements import EdgeKind, Statement
from cloneprune.validate.final_code import FinalCode
from cloneprune.validate.x86_comparisons import (
    EXTREMUM_PREFIXES,
    SCALAR_SUFFIXES,
    SYMMETRIC_COMPARISONS,
    VECTOR_SUFFIXES,
    is_vector_comparison,
    list_instructions,
)

_SELECTIONS = (opcodes.PHI, opcodes.COND, opcodes.VEC_COND, opcodes.VCOND, opcodes.VCOND_MASK)
# Under denormals-are-zero, these give the same result for a denormal operand as for a zero.
# They are kinds, not opcodes, because some are library calls.
_FLUSHING_KINDS = (
    *("plus", "minus", "mult", "rdiv", "sqrt", "fma", "fms", "fnma", "fnms", "fix_trunc"),
    *("cond_add", "cond_sub", "cond_mul", "vec_pack_fix_trunc"),
    *("vec_unpack_fix_trunc_lo", "vec_unpack_fix_trunc_hi"),
    *("lrint", "lrintf", "irint", "irintf", "floor", "floorf", "ceil", "ceilf"),
)
_FORWARDING_OPCODES = (*_SELECTIONS, opcodes.COPY, opcodes.VEC_PERM, opcodes.NEGATE, opcodes.ABS)


class _Extrema:
    """A function's comparisons of order, their selections, and its min and max instructions."""

    def __init__(self, code: FinalCode) -> None:
        self.code, self._tests = code, _list_order_comparisons(code)
        self._selections = _list_extremum_selections(code)
        self._selection_counts = dict.fromkeys(self._tests, 0)
        for test, _ in self._selections:
            self._selection_counts[test] += 1
        # A three-way comparison hides a selection, which then stays a branch.
        self._has_hidden_selection = "spaceship" in code.kinds.values()
        self.scalar_instructions = sorted(
            list_instructions(code, EXTREMUM_PREFIXES, SCALAR_SUFFIXES)
        )
        # Vector instructions have no location, so only their total is known.
        self._vector_count = len(list_instructions(code, EXTREMUM_PREFIXES, VECTOR_SUFFIXES))

    @property
    def instruction_count(self) -> int:
        return len(self.scalar_instructions) + self._vector_count

    @property
    def flushes_everywhere(self) -> bool:
        return self._has_instructions_for(self._tests, self.instruction_count)

    def list_exposed_tests(self) -> list[Statement]:
        """Returns the comparisons whose selected denormal can be observed."""
        return [
            test
            for test, selection in self._selections
            if not _selects_constant_at_zero(self.code, test, selection)
            if _is_observable(self.code, selection)
        ]

    def find_flushing_lines(self) -> set[str]:
        """Returns the source lines on which every copy of a selection is an instruction."""
        tests_by_line: dict[str, list[Statement]] = {}
        for test in self._tests:
            tests_by_line.setdefault(self._get_test_line(test), []).append(test)
        lines = [_get_line(location) for _, location in self.scalar_instructions]
        vector_tests = [test for test in self._tests if is_vector_comparison(self.code, test)]
        if self._has_instructions_for(vector_tests, self._vector_count):
            lines += map(self._get_test_line, vector_tests)
        counts = dict.fromkeys(lines, 0)
        for line in lines:
            counts[line] += 1
        return {
            line
            for line, tests in tests_by_line.items()
            if line and self._has_instructions_for(tests, counts.get(line, 0))
        }

    def remove_lines(self, flushing_lines: set[str]) -> None:
        removed = {test for test in self._tests if self._get_test_line(test) in flushing_lines}
        self._tests = [test for test in self._tests if test not in removed]
        self._selections = [pair for pair in self._selections if pair[0] not in removed]
        self._vector_count -= sum([is_vector_comparison(self.code, test) for test in removed])
        self.scalar_instructions = [
            pair for pair in self.scalar_instructions if _get_line(pair[1]) not in flushing_lines
        ]

    def _get_test_line(self, test: Statement) -> str:
        return _get_line(self.code.locations[test])

    def _has_instructions_for(self, tests: list[Statement], instruction_count: int) -> bool:
        selection_count = sum([self._selection_counts[test] for test in tests])
        has_equal_counts = 0 < instruction_count == selection_count == len(tests)
        return has_equal_counts and not self._has_hidden_selection


def find_flushing_selections(clone: FinalCode, original: FinalCode) -> set[str]:
    if not clone.rules.keeps_signed_zeros:
        return set()
    if not _list_extremum_selections(clone) and not _list_extremum_selections(original):
        return set()
    new, old = _Extrema(clone), _Extrema(original)
    if not _find_mismatches(new, old):
        return set()
    lines = new.find_flushing_lines() & old.find_flushing_lines()
    new.remove_lines(lines)
    old.remove_lines(lines)
    return _find_mismatches(new, old)


def _find_mismatches(new: _Extrema, old: _Extrema) -> set[str]:
    exposed = [
        (extrema.code, test) for extrema in (new, old) for test in extrema.list_exposed_tests()
    ]
    is_scalar = not any(is_vector_comparison(code, test) for code, test in exposed)
    if (
        not new.instruction_count + old.instruction_count
        or (new.flushes_everywhere and old.flushes_everywhere)
        or (is_scalar and new.scalar_instructions == old.scalar_instructions)
    ):
        return set()
    # A vector selection of a constant is usually a blend. A retry without it may match the rest.
    blends = [
        (code, test)
        for code, test in exposed
        if is_vector_comparison(code, test) and isinstance(test.operands[1], Constant)
    ]
    return {code.locations[test] for code, test in blends or exposed}


def _get_line(location: str) -> str:
    """An instruction may have the column of either operand. Returns "" for no `location`."""
    return location.rpartition(":")[0]


def _list_order_comparisons(code: FinalCode) -> list[Statement]:
    tests = code.list_float_comparisons()
    return [test for test in tests if code.get_comparison(test) not in SYMMETRIC_COMPARISONS]


def _list_extremum_selections(code: FinalCode) -> list[tuple[Statement, Statement]]:
    """Each comparison of order, with each statement that selects between the compared values."""
    return [
        (test, selection)
        for test in _list_order_comparisons(code)
        for selection in dict.fromkeys(code.users[test.operands[0]])
        if selection.opcode in _SELECTIONS
        and set(test.operands[:2]) <= set(_get_selected_operands(selection))
    ]


def _get_selected_operands(selection: Statement) -> list[Operand]:
    """Except for a PHI, the value for a true condition comes first."""
    if selection.is_phi:
        return selection.operands
    return selection.operands[2:4] if selection.opcode is opcodes.VCOND else selection.operands[-2:]


def _selects_constant_at_zero(code: FinalCode, test: Statement, selection: Statement) -> bool:
    """Whether a denormal is never selected, as in `x > 0 ? x : 0`."""
    bound, cpu = test.operands[1], CpuState(code.rules, 1)
    if not isinstance(bound, Constant) or not is_float(bound.type.element):
        return False
    compare = compile_comparison(code.get_comparison(test), bound.type.element, cpu)
    assert compare
    value = evaluate_constant(bound, cpu)
    return all(
        _get_selected_operand(code, test, selection, compare(0.0, lane)) == test.operands[1]
        for lane in (value if isinstance(value, list) else [value])
    )


def _get_selected_operand(
    code: FinalCode, test: Statement, selection: Statement, is_true: bool
) -> Operand | None:
    """The value of `selection` if `test` gives `is_true`; None if other conditions take part."""
    if not selection.is_phi:
        is_direct = selection is test or selection.operands[0] == test.result
        return _get_selected_operands(selection)[not is_true] if is_direct else None
    if not test.opcode.is_if:
        return None
    blocks = code.function.body.blocks
    source = test.block
    target = blocks[source].get_successor(EdgeKind.THEN if is_true else EdgeKind.ELSE)
    if selection not in blocks[target].statements and len(blocks[target].successors) == 1:
        source, target = target, blocks[target].successors[0]
    if selection not in blocks[target].statements:
        return None
    return selection.get_incoming_value(source)


def _is_observable(code: FinalCode, selection: Statement) -> bool:
    """Whether the result of `selection` reaches anything but arithmetic and comparisons."""
    pending, visited = [selection], {selection}
    while pending:
        for user in code.users.get(pending.pop().result, []):
            if user.opcode in _FORWARDING_OPCODES and user.result:
                pending += [] if user in visited else [user]
                visited.add(user)
            elif code.kinds[user] not in _FLUSHING_KINDS and not code.get_comparison(user):
                return True
    return False
