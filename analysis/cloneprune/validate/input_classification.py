"""Classifies each input of a region by its uses. The role determines the generated values."""

from cloneprune import ir
from cloneprune.interpreter.values import get_bounds
from cloneprune.ir import opcodes
from cloneprune.ir.function import GimpleLoop
from cloneprune.ir.operands import Constant, Operand
from cloneprune.ir.statements import Effect, Statement
from cloneprune.ir.types import BOOLEAN, FLOAT, INTEGER, POINTER, Type
from cloneprune.validate.distributions import COUNTS, OFFSET, POSITIVE
from cloneprune.validate.pairing import SOURCE
from cloneprune.validate.regions import Region

# An input with several roles has the first. LENGTH bounds an innermost loop, and COUNT an outer one.
LENGTH, STEP, COUNT, START, SHIFT, DIVISOR, INDEX, STRIDE, CHOICE, DATA = range(10)
ARRAY_DISTRIBUTIONS = frozendict({INDEX: OFFSET, STRIDE: OFFSET, SHIFT: COUNTS, DIVISOR: POSITIVE})
_CLAMPING_OPCODES = (opcodes.MIN, opcodes.MAX, opcodes.BIT_AND, opcodes.COND)


def list_role_values(role: int, length: int, value_type: Type) -> tuple[int, ...]:
    """The values to choose from for an integer scalar with `role`."""
    return {
        LENGTH: (min(length, get_bounds(value_type)[1]),),
        STRIDE: (1, *[8 * (length + padding) for padding in (1, 2, 5)]),
        **{STEP: (1,), COUNT: (1, 1, 2, 2), START: (0, 0, 1, 2), SHIFT: (1, 2, 3, 4, 5, 7)},
        **{DIVISOR: (2, 3, 7), INDEX: (0, 1, 1, 2, 3), CHOICE: (0, 1, 1, 2, 3)},
    }[role]


class InputRoles:
    def __init__(self, region: Region) -> None:
        self._source = source = region.functions[SOURCE]
        # The shared live-ins, without the PHIs that get their values within the region.
        phis = {phi.result for block in region.blocks[SOURCE] for phi in source.get_phis(block)}
        used = source.get_backward_slice(region.live_in[SOURCE], region.shared_live_ins)
        self.live_ins = region.shared_live_ins - phis.difference(used)
        self._roles: dict[Operand, int] = {}
        # The live-ins, and the names that are known to depend on no load in an inner loop.
        self._data_boundary = set(self.live_ins)
        # In bytes, for each pointer through which memory is accessed.
        self.alignments: dict[Operand, int] = {}
        # For a pointer that ends a loop, the pointer that the loop starts from.
        self.range_starts: dict[Operand, Operand] = {}
        # For such a pointer, the size of an element if the source divides their difference by it.
        self.element_sizes: dict[Operand, int] = {}
        # Lengths that bound a loop only together, as in `width * channels` or `last - first`.
        self.joint_lengths: list[Operand] = []
        self.loops, statements = region.list_loops(SOURCE), region.list_statements(SOURCE)
        self.conditional_loops = [
            loop
            for loop in filter(source.is_innermost, self.loops)
            if sum([bool(source.get_branch(block)) for block in loop.direct_blocks]) > 1
        ]
        # A constant mask keeps these small, so their operands may have any value.
        masks = [statement for statement in statements if statement.opcode is opcodes.BIT_AND]
        self._masked = {mask.result for mask in masks if mask.operands[1].is_literal}
        self.uses_floats = any(statement.type.element.kind == FLOAT for statement in statements)
        self.converts_to_integer = any(user.opcode is opcodes.FIX_TRUNC for user in statements)
        self.reduces_bits = any(
            update.opcode in (opcodes.BIT_AND, opcodes.BIT_IOR) and update.result in phi.operands
            for loop in self.loops
            for phi in source.get_phis(loop.header)
            for update in source.get_direct_statements(loop)
        )
        self.constants = _list_compared_constants(statements)
        self._classify_addresses(statements)
        for loop in self.loops:
            self._classify_loop_bounds(loop)
        live_in_definitions = filter(None, map(source.definitions.get, used))
        self._classify_pointer_ranges([*live_in_definitions, *statements])
        for statement in statements:
            opcode = statement.opcode
            if opcode.is_shift or opcode.is_division or opcode.is_modulo:
                self._assign_role(SHIFT if opcode.is_shift else DIVISOR, statement.operands[-1:])
            elif opcode.is_branch and not self._depends_on_data(statement):
                self._assign_role(CHOICE, statement.operands)

    def get_role(self, name: Operand) -> int:
        return self._roles.get(name, DATA)

    def _assign_role(self, role: int, operands: list[Operand]) -> None:
        boundary = self.live_ins | self._masked if role in (SHIFT, INDEX) else self.live_ins
        for name in self._source.get_backward_slice(operands, boundary):
            self._roles[name] = min(role, self.get_role(name))

    def _classify_addresses(self, statements: list[Statement]) -> None:
        bases: dict[int, list[Operand]] = {}
        indices = []
        for access in statements:
            if access.effect in (Effect.READS, Effect.WRITES):
                operands = access.operands[:-1] if access.shape.stores_leaf else access.operands
                bases.setdefault(access.shape.get_alignment(), []).extend(operands[:1])
                indices += operands[1:]
        self._assign_role(INDEX, indices)
        for alignment, operands in sorted(bases.items()):
            self._assign_role(STRIDE, operands)
            names = self._source.get_backward_slice(operands, self.live_ins)
            self.alignments.update(dict.fromkeys(names, alignment))

    def _classify_loop_bounds(self, loop: GimpleLoop) -> None:
        source, inductions = self._source, self._source.get_inductions(loop)
        role = LENGTH if source.is_innermost(loop) else COUNT
        for branch in source.get_exit_branches(loop):
            if self._depends_on_data(branch):
                continue
            names = source.get_backward_slice(branch.operands, self.live_ins, through_phis=False)
            counters = [induction for name, induction in inductions.items() if name in names]
            starts = [counter.initial_value for counter in counters]
            bounds = [
                name
                for name in names
                if name not in inductions
                and (self._is_input(source, name) or source.definitions[name].is_phi)
            ]
            self._assign_role(STEP, [term for counter in counters for _, term in counter.terms])
            self._assign_role(role, bounds)
            self._assign_role(START if bounds else role, starts)
            lengths = self.list_inputs(source, bounds or starts, INTEGER)
            if role == LENGTH and len(lengths) > 1:
                self.joint_lengths += [name for name in lengths if name not in self.joint_lengths]
            if len(pointers := self.list_inputs(source, branch.operands, POINTER)) == 2:
                end, start = sorted(pointers, key=self.alignments.__contains__)
                if self.range_starts.get(start) != end:
                    self.range_starts[end] = start

    def _classify_pointer_ranges(self, statements: list[Statement]) -> None:
        """The operands of a pointer difference, as in `std::vector::size`, bound one array."""
        ends = {}
        for statement in statements:
            if statement.opcode is opcodes.POINTER_DIFF:
                end, start = statement.operands
                inputs = self.list_inputs(self._source, statement.operands, POINTER)
                if inputs == [end, start] and self.range_starts.get(start) != end:
                    self.range_starts.setdefault(end, start)
                    ends[statement.result] = end
        for division in statements:
            if division.opcode is opcodes.EXACT_DIV:
                difference, size = division.operands
                if difference in ends and isinstance(size, Constant):
                    self.element_sizes[ends[difference]] = size.get_integer()

    def _is_input(self, function: ir.Function, name: Operand) -> bool:
        definition = None if name in self.live_ins else function.definitions.get(name)
        return not definition or not (definition.is_computed() or definition.is_phi)

    def list_inputs(self, function: ir.Function, names: list[Operand], kind: int) -> list[Operand]:
        """The inputs in the backward slice of `names` whose type has `kind`."""
        names = function.get_backward_slice(names, self.live_ins)
        inputs = [name for name in names if self._is_input(function, name)]
        return [name for name in inputs if function.get_type(name).kind == kind]

    def _depends_on_data(self, branch: Statement) -> bool:
        names = self._source.get_backward_slice(branch.operands, self._data_boundary)
        if any(is_loaded_in_inner_loop(self._source, name) for name in names):
            return True
        self._data_boundary.update(names)
        return False


def is_loaded_in_inner_loop(function: ir.Function, name: Operand) -> bool:
    is_load = name in function.definitions and function.definitions[name].effect is Effect.READS
    return is_load and not function.is_outside_innermost_loops(name)


def _list_compared_constants(statements: list[Statement]) -> list[Constant]:
    """The scalar constants that `statements` compare values with or clamp them to."""
    constants = [
        operand
        for user in statements
        if user.opcode.is_if or user.opcode in _CLAMPING_OPCODES or user.type is BOOLEAN
        for operand in user.operands
        if isinstance(operand, Constant) and operand.type.kind in (INTEGER, FLOAT)
    ]
    return [constant for constant in dict.fromkeys(constants) if not constant.parts]
