"""Initializes both sides at a region's start, and tests whether that state can arise."""

from cloneprune.interpreter.program import GimpleInterpreter
from cloneprune.interpreter.values import Closure
from cloneprune.ir.function import GimpleLoop
from cloneprune.ir.operands import Operand, get_parameter_decl
from cloneprune.validate.inputs import GeneratedInput, InputConstraints, get_iteration_name
from cloneprune.validate.limits import Limits
from cloneprune.validate.pairing import SIDES, SOURCE, TARGET
from cloneprune.validate.regions import EdgeId, Region


class EntryState:
    def __init__(
        self, region: Region, programs: list[GimpleInterpreter], constraints: InputConstraints
    ) -> None:
        self._region, self._programs, self._constraints = region, programs, constraints
        self.guards = self._list_relevant_guards()
        names = [list(live_in) for live_in in region.live_in]
        for side, edge in self.guards:
            names[side] += self._get_branch_operands(side, edge)
        # For each side, closures that take a `GeneratedInput` and set one SSA name or variable.
        self.initializers = [self._build_initializers(side, names[side]) for side in SIDES]
        self.initializers[SOURCE] += [
            self._build_parameter_store(name)
            for name in region.slice_live_ins(TARGET)
            if region.functions[TARGET].is_parameter(name)
            and constraints.space.has_variable(get_parameter_decl(name))
        ]

    def _get_branch_operands(self, side: int, edge: int) -> list[Operand]:
        function = self._region.functions[side]
        return function.blocks[function.edges[edge].source].statements[-1].operands

    def _list_relevant_guards(self) -> list[EdgeId]:
        """GCC may rely on any dominating branch that constrains the region's inputs."""
        region, used = self._region, set(self._region.slice_live_ins(SOURCE))
        slices = {
            guard: region.slice_operands(guard[0], self._get_branch_operands(*guard))
            for guard in region.guards
        }
        used.update(*[names for names in slices.values() if not used.isdisjoint(names)])
        return [guard for guard in reversed(slices) if not used.isdisjoint(slices[guard])]

    def _build_initializers(self, side: int, operands: list[Operand]) -> list[Closure]:
        function, pairing = self._region.functions[side], self._region.pairing
        names = list(filter(function.is_ssa_name, dict.fromkeys(operands)))
        if pairing:
            for name in names:
                for operand in pairing.get_dependencies(side, name) or []:
                    if operand not in names and function.is_ssa_name(operand):
                        names.append(operand)
            order = {name: index for index, name in enumerate(function.definitions)}
            names.sort(key=lambda name: order.get(name, -1))
        return [self._build_initializer(side, name) for name in names]

    def _build_parameter_store(self, name: Operand) -> Closure:
        """For a parameter that the source keeps in memory and the target in a register."""
        memory = self._programs[SOURCE].memory
        address = memory.space.get_object(get_parameter_decl(name)).address
        value_type = self._region.functions[TARGET].get_type(name)
        return lambda test_input: memory.initialize_variable(
            address, value_type, test_input.get_initial_value(name, value_type)
        )

    def _build_initializer(self, side: int, name: Operand) -> Closure:
        program, pairing = self._programs[side], self._region.pairing
        function, assign = self._region.functions[side], program.registers.__setitem__
        if not pairing or name in pairing.shared_live_ins or function.is_parameter(name):
            value_type = function.get_type(name)
            return lambda test_input: assign(name, test_input.get_initial_value(name, value_type))
        if name not in pairing.inductions[side]:
            compute = program.compile_definition(function.definitions[name])
            return lambda _: compute()
        induction, loop = pairing.inductions[side][name]
        get_start = program.operands.compile_value(induction.initial_value)
        last = pairing.get_iteration_bound(loop.number) - 1
        return lambda test_input: program.advance_induction(
            induction, get_start(), min(test_input.get_iteration(loop.number), last)
        )

    def initialize_side(self, side: int, test_input: GeneratedInput, max_steps: int) -> None:
        self._programs[side].reset_state(test_input, max_steps)
        for initialize in self.initializers[side]:
            initialize(test_input)

    def find_failed_guard(self) -> EdgeId | None:
        for side, edge in self.guards:
            if not self._programs[side].is_edge_enabled(edge):
                return side, edge
        return None

    def is_exact(self) -> bool:
        """False if the optimizer may have known more about the start than its guards and ranges.

        It may have proved two live-ins equal, or computed the last iteration of an earlier loop.
        """
        region, source = self._region, self._region.functions[SOURCE]
        if not region.pairing:
            return True
        source_names, target_names = (set(region.slice_live_ins(side)) for side in SIDES)
        loops = source.get_enclosing_loops(source.edges[region.starts[SOURCE]].destination)
        inductions = region.pairing.inductions[SOURCE]
        return region.shared_live_ins.isdisjoint(source_names ^ target_names) and all(
            inductions[name][1] in loops for name in source_names if name in inductions
        )

    def can_reach_iterations(self, test_input: GeneratedInput) -> bool:
        """Whether each loop around the start would continue up to the iteration in `test_input`."""
        return all(
            self._takes_latch(side, loop, test_input)
            for side, function in enumerate(self._region.functions)
            for loop in function.loops.values()
            if test_input.values.get((get_iteration_name(loop.number), 0))
        )

    def _takes_latch(self, side: int, loop: GimpleLoop, test_input: GeneratedInput) -> bool:
        """False if an exit test that depends only on known values ends the previous iteration."""
        region, program, values = self._region, self._programs[side], test_input.values
        assert region.pairing
        function, spec = region.functions[side], test_input.spec.copy()
        spec.overrides |= values
        spec.overrides[get_iteration_name(loop.number), 0] -= 1
        for edge in function.in_edges[loop.header][1:]:
            block = function.edges[edge].source
            while not (branch := function.get_branch(block)) and len(function.in_edges[block]) == 1:
                edge = function.in_edges[block][0]
                block = function.edges[edge].source
            if (
                not branch
                or not branch.opcode.is_if
                or branch not in function.get_exit_branches(loop)
            ):
                continue
            names = region.slice_operands(side, branch.operands)
            if region.pairing.unavailable[side].isdisjoint(names) and all(
                (name, 0) in values and not function.is_defined_in(name, loop)
                for name in names
                if name in region.shared_live_ins or function.is_parameter(name)
            ):
                previous_input = GeneratedInput(spec, self._constraints)
                program.reset_state(previous_input, Limits.EXIT_TEST_STEPS)
                for initialize in self._build_initializers(side, branch.operands):
                    initialize(previous_input)
                return program.is_edge_enabled(edge)
        return True
