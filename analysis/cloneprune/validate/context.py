"""The parsed snapshots of a clone, and the state that all executors of its regions share."""

from cloneprune import ir
from cloneprune.interpreter.memory import AddressSpace
from cloneprune.interpreter.program import GimpleInterpreter
from cloneprune.interpreter.statements import get_operation_name
from cloneprune.ir.operands import Operand
from cloneprune.ir.snapshots import Snapshot
from cloneprune.ir.statements import Effect
from cloneprune.ir.types import VECTOR
from cloneprune.validate.distributions import ValuePools
from cloneprune.validate.executor import DifferentialExecutor, Scope
from cloneprune.validate.input_classification import InputRoles
from cloneprune.validate.inputs import InputConstraints
from cloneprune.validate.pairing import SOURCE, TARGET
from cloneprune.validate.refinement import RefinementChecker
from cloneprune.validate.regions import Region, build_function_region


class ValidationContext:
    def __init__(self, snapshots: list[Snapshot], relaxes_rounding: bool) -> None:
        self.functions = [snapshot.parse_function() for snapshot in snapshots]
        self._relaxes_rounding = relaxes_rounding
        self._rules = snapshots[SOURCE].parse_rules()
        self._ranges = snapshots[SOURCE].parse_ranges()
        variables = [snapshot.parse_variables() for snapshot in snapshots]
        self._space = AddressSpace([*stage for stage in variables])
        decls = [{variable.decl for variable in stage} for stage in variables]
        self._shared_locals = decls[SOURCE] & decls[TARGET]
        self._source_kinds = set(map(get_operation_name, self.functions[SOURCE].statements))
        self._programs: dict[tuple[ir.Function, int], GimpleInterpreter] = {}
        source = self.functions[SOURCE]
        self._has_bit_fields = source.has_bit_fields()
        phis = [*source.get_phis(loop.header) for loop in source.loops.values()]
        has_reductions = any(phi.type.has_floats for phi in phis)
        self._pools = ValuePools(self._get_program(source, 1).cpu, relaxes_rounding, has_reductions)

    def _get_program(self, function: ir.Function, scale: int) -> GimpleInterpreter:
        if (key := (function, scale)) not in self._programs:
            program = GimpleInterpreter(
                function, self._space, self._rules, scale, self._source_kinds
            )
            self._programs[key] = program
        return self._programs[key]

    def create_function_executor(self, scale: int, scope: Scope) -> DifferentialExecutor:
        """The executor compares the first and the last snapshot from the function's entry."""
        region = build_function_region(self.functions[SOURCE], self.functions[-1])
        return self.create_executor(region, scale, scope)

    def create_executor(
        self, region: Region, scale: int, scope: Scope = Scope.REGION
    ) -> DifferentialExecutor:
        """`scale` is the length of SVE vectors, in units of 16 bytes."""
        programs = [self._get_program(function, scale) for function in region.functions]
        cpu, roles, pairing = programs[TARGET].cpu, InputRoles(region), region.pairing
        refinement = RefinementChecker(self._space, cpu, self._relaxes_rounding)
        refinement.shared_locals = self._shared_locals
        refinement.allows_dead_stores = not pairing or pairing.has_unrolled
        refinement.has_removed_store = pairing is not None and any(
            store.effect is Effect.WRITES
            and store in pairing.unmatched[SOURCE]
            and not self.functions[SOURCE].get_enclosing_loops(store.block)
            for store in region.list_statements(SOURCE)
        )
        # The late passes merge adjacent stores.
        refinement.allows_silent_stores |= not pairing or self._has_bit_fields
        read_ahead = _compute_read_ahead(region, programs[TARGET])
        refinement.readable_alignment = max([*roles.alignments.values(), read_ahead])
        constraints = InputConstraints(roles, self._ranges, self._pools, self._space, cpu)
        return DifferentialExecutor(region, scope, programs, constraints, refinement)


def _compute_read_ahead(region: Region, program: GimpleInterpreter) -> int:
    """The size of the aligned block that a vector loop reads before it tests an early exit."""
    source, target = region.functions
    if all(len(source.get_exit_branches(loop)) < 2 for loop in region.list_loops(SOURCE)):
        return 1
    loops = [loop for loop in region.list_loops(TARGET) if len(target.get_exit_branches(loop)) > 1]
    # In an unrolled loop, each block with a vector test is one iteration.
    iterations = list(map(target.get_direct_statements, loops)) + [
        target.blocks[block].statements
        for block in region.blocks[TARGET]
        if (branch := target.get_branch(block)) and target.uses_vectors(branch)
    ]
    sizes: dict[tuple[int, Operand], int] = {}
    for index, statements in enumerate(iterations):
        for load in statements:
            if load.effect is Effect.READS and load.type.kind == VECTOR:
                # The last SSA name in the slice of the address identifies the array.
                names = target.get_backward_slice(load.operands[:1], set(), through_phis=False)
                key = index, names[-1] if names else load.operands[0]
                sizes[key] = sizes.get(key, 0) + program.cpu.get_codec(load.type).size
    return 1 << (max(sizes.values(), default=1) - 1).bit_length()
