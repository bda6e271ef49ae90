"""Runs the source and the target of one region on one input."""

from cloneprune.interpreter.program import (
    EXIT_EDGE,
    ExecutionResult,
    GimpleInterpreter,
    IterationLimitExceeded,
)
from cloneprune.interpreter.values import StepLimitExceeded, Trap
from cloneprune.ir.enumeration import Enum
from cloneprune.validate.branch_distance import BranchDistanceMutator
from cloneprune.validate.distributions import FLUSHED_DISTRIBUTIONS, Rng
from cloneprune.validate.entry_state import EntryState
from cloneprune.validate.inputs import GeneratedInput, InputConstraints, InputSpec
from cloneprune.validate.limits import Limits
from cloneprune.validate.long_loops import LoopShortener, has_constant_trip_count
from cloneprune.validate.pairing import SOURCE, TARGET
from cloneprune.validate.refinement import Divergence, RefinementChecker
from cloneprune.validate.regions import BlockId, Region


class Scope(Enum):
    """What an executor compares."""

    REGION = "a region before and after the loop passes"
    REFERENCE = "the first snapshots of the original and the clone"
    REFERENCE_WITH_OTHER_LOCALS = "first snapshots whose local variables differ"


class DifferentialRun:
    def __init__(
        self, test_input: GeneratedInput, source: ExecutionResult, step_count: int
    ) -> None:
        # `results` has an entry for the target only if that terminates.
        self.input, self.results, self.source_step_count = test_input, [source], step_count
        self.difference: Divergence | None = None
        self.satisfies_guards = self.satisfies_preconditions = True
        self.blocks: set[BlockId] = set()
        self.target_edges: set[int] = set()


class DifferentialExecutor:
    def __init__(
        self,
        region: Region,
        scope: Scope,
        programs: list[GimpleInterpreter],
        constraints: InputConstraints,
        refinement: RefinementChecker,
    ) -> None:
        self.region, self.scope, self.programs = region, scope, programs
        self.constraints, self.refinement = constraints, refinement
        self.entry_state = EntryState(region, programs, constraints)
        self.step_count = 0
        # The last input that exceeded the iteration limit, mutated so that its loop may exit.
        self.repaired_spec: InputSpec | None = None
        source, loops = region.functions[SOURCE], region.list_loops(SOURCE)
        self._constant_loops = [loop for loop in loops if has_constant_trip_count(source, loop)]
        self.loop_shortener: LoopShortener | None = None
        if self._estimate_iterations(1) > Limits.MAX_UNSHORTENED_ITERATIONS:
            shortener = LoopShortener(region, programs)
            self.loop_shortener = shortener if shortener.skipped_iterations else None

    def _estimate_iterations(self, length: int) -> int:
        """The execution count of the hottest block, if innermost loops run `length` times."""
        source, max_count = self.region.functions[SOURCE], length
        skipped = self.loop_shortener.skipped_iterations if self.loop_shortener else {}
        for innermost in self.constraints.roles.loops:
            count = 1
            for loop in source.get_enclosing_loops(innermost.header):
                if not self.region.stops[SOURCE].isdisjoint(source.in_edges[loop.header][1:]):
                    break
                if loop in self._constant_loops:
                    count *= loop.bound - skipped.get(loop.number, 0)
                else:
                    count *= length if loop is innermost else 2
            max_count = max(max_count, count)
        return max_count

    def run_input(self, spec: InputSpec) -> DifferentialRun | None:
        """Returns None if the source traps or times out. May add to `spec.overrides`."""
        cpu, is_flushing = self.programs[SOURCE].cpu, spec.distribution in FLUSHED_DISTRIBUTIONS
        for program in self.programs:
            program.cpu.flushes_to_zero = program.cpu.denormals_are_zero = is_flushing
        max_steps = Limits.REGION_RUN_STEPS if self.region.pairing else Limits.FUNCTION_RUN_STEPS
        try:
            test_input, satisfies_guards = self._generate_input(spec, max_steps)
            iterations = self._estimate_iterations(test_input.get_max_length())
            max_iterations = spec.iteration_factor * (iterations + Limits.ITERATION_MARGIN)
            source = self._run_side(SOURCE, max_iterations)
        except IterationLimitExceeded as error:
            self._repair_spec(test_input, error.block)
            return None
        except StepLimitExceeded, Trap:
            return None
        finally:
            self.step_count += max_steps - cpu.remaining_steps
        if source.trap:
            return None
        test_input.is_generating = False
        run = DifferentialRun(test_input, source, max_steps - cpu.remaining_steps)
        run.satisfies_guards, run.difference = satisfies_guards, self._compare_target(run)
        for side, result in enumerate(run.results):
            edges = self.region.functions[side].edges
            run.blocks.update([(side, edges[edge].destination) for edge in result.edge_counts])
        return run

    def _generate_input(self, spec: InputSpec, max_steps: int) -> tuple[GeneratedInput, bool]:
        """Returns an input, and whether it satisfies the region's guards."""
        # Seeding is slow, and most inputs satisfy the guards at once.
        rng, state = None, self.entry_state
        for _ in range(Limits.GUARD_ATTEMPTS):
            test_input = GeneratedInput(spec.copy(), self.constraints)
            for side in sorted({SOURCE, *[side for side, _ in state.guards]}):
                state.initialize_side(side, test_input, max_steps)
                self.step_count += len(state.initializers[side]) + Limits.INITIALIZATION_STEPS
            if not (guard := state.find_failed_guard()) or spec.ignores_guards:
                break
            program = self.programs[guard[0]]
            mutator = BranchDistanceMutator(program, program.registers, self.region.shared_live_ins)
            rng = rng or Rng(spec.seed)
            mutator.mutate_spec(spec, test_input, guard[1], rng, spec.protected_key)
        return test_input, not guard

    def _repair_spec(self, test_input: GeneratedInput, block: int) -> None:
        """Mutates the input so that the loop around `block` exits about where the run stopped."""
        program, source = self.programs[SOURCE], self.region.functions[SOURCE]
        mutator = BranchDistanceMutator(program, program.registers, self.constraints.roles.live_ins)
        for loop in source.get_enclosing_loops(block)[:1]:
            for branch in source.get_exit_branches(loop)[-1:]:
                edge = next(
                    index
                    for index in source.out_edges[branch.block]
                    if loop not in source.get_enclosing_loops(source.edges[index].destination)
                )
                self.repaired_spec = spec = test_input.spec.copy()
                spec.protected_key = mutator.mutate_spec(spec, test_input, edge, Rng(spec.seed))
                spec.iteration_factor = 2 * Limits.ITERATION_FACTOR

    def _run_side(self, side: int, max_iterations: int = 2**31) -> ExecutionResult:
        hooks = self.loop_shortener.entry_hooks[side] if self.loop_shortener else {}
        start, stops = self.region.starts[side], self.region.stops[side]
        return self.programs[side].execute_region(start, stops, hooks, max_iterations)

    def _compare_target(self, run: DifferentialRun) -> Divergence | None:
        """Runs the target on the input of `run`, and appends its result to `run.results`."""
        cpu, source = self.programs[TARGET].cpu, run.results[SOURCE]
        max_steps = run.source_step_count + Limits.TARGET_STEP_MARGIN * cpu.scale
        max_steps *= Limits.TARGET_STEP_FACTOR
        try:
            self.entry_state.initialize_side(TARGET, run.input, max_steps)
            run.results.append(target := self._run_side(TARGET))
        except StepLimitExceeded, Trap:
            return Divergence("it does not finish", is_certain=False)
        finally:
            self.step_count += max_steps - cpu.remaining_steps
        run.target_edges = set(target.edge_counts)
        stop = self.region.cut_points.get(source.stop_edge, EXIT_EDGE)
        live_out = self.region.live_out.get(source.stop_edge, [])
        return self.refinement.compare_results(source, target, stop, live_out)
