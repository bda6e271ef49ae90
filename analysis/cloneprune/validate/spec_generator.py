"""The basic ways to make an `InputSpec`: from scratch, with new data, or toward an edge."""

from cloneprune.interpreter.values import RuntimeValue, evaluate_constant, is_float
from cloneprune.ir.types import VECTOR
from cloneprune.validate.branch_distance import BranchDistanceMutator
from cloneprune.validate.distributions import BYTES, SMALL_DISTRIBUTIONS, Rng, list_distributions
from cloneprune.validate.executor import DifferentialExecutor, DifferentialRun
from cloneprune.validate.input_classification import CHOICE, DATA, LENGTH
from cloneprune.validate.inputs import InputKey, InputSpec
from cloneprune.validate.limits import Limits
from cloneprune.validate.pairing import SOURCE, TARGET


class SpecGenerator:
    def __init__(self, executor: DifferentialExecutor, corpus: list[DifferentialRun]) -> None:
        cpu = executor.programs[TARGET].cpu
        self._executor, self.corpus, self.rng = executor, corpus, Rng(cpu.scale)
        self.region, self.roles, self.rules = executor.region, executor.constraints.roles, cpu.rules
        self.statements = self.region.list_statements(TARGET)
        types = [statement.type for statement in self.statements if statement.type.kind == VECTOR]
        self.lane_count = max(map(cpu.get_count, types), default=1)
        self.distributions = list_distributions(self.roles.uses_floats, self.roles.reduces_bits)
        self._dictionary = tuple(
            value
            for constant in self.roles.constants
            if abs(value := evaluate_constant(constant, cpu)) < 2**64
            and (is_float(constant.type) or isinstance(value, int))
        )

    def create_spec(self) -> InputSpec:
        """The first has a length for two vector iterations and every epilogue; later ones vary."""
        rng, lanes, source = self.rng, self.lane_count, self.region.functions[SOURCE]
        length = max(3 * lanes - 1, 7) if lanes <= 64 else 2 * lanes + 3
        bounds = [loop.bound or length for loop in self.roles.loops if source.is_innermost(loop)]
        length = min(length, max(bounds, default=length))
        spec = InputSpec(rng.draw_bits(32), length, BYTES)
        spec.dictionary = self._dictionary
        if names := self.roles.joint_lengths:
            longest, threshold = rng.choose(names), rng.choose((0, 0, 0, 2, 4))
            spec.short_lengths = [n for n in names if n != longest and rng.draw_int(4) >= threshold]
        if self._executor.step_count:
            spec.length = rng.choose((*[length] * 3, 3 * length + 2, 1 + rng.draw_int(length)))
            spec.distribution = rng.choose(SMALL_DISTRIBUTIONS)
            spec.is_descending = bool(rng.draw_int(2))
        return spec

    def derive_spec(self, run: DifferentialRun, distribution: str) -> InputSpec:
        """New data for the same path: the integers that control it keep their values in `run`."""
        spec = run.input.spec.copy()
        spec.seed, spec.distribution = self.rng.draw_bits(32), distribution
        spec.ignores_guards &= not run.satisfies_preconditions
        spec.dictionary = self._dictionary or spec.dictionary
        for key, value in run.input.values.items():
            is_integer = isinstance(value, int) and not run.input.is_pointer(key)
            if is_integer and LENGTH < self.roles.get_role(key[0]) < DATA:
                spec.overrides.setdefault(key, value)
        return spec

    def get_branch_floats(self, run: DifferentialRun) -> dict[InputKey, RuntimeValue]:
        """The floating-point scalars of `run` that a loop-invariant branch tests."""
        return {
            key: value
            for key, value in run.input.values.items()
            if is_float(run.input.types[key[0]]) and self.roles.get_role(key[0]) == CHOICE
        }

    def approach_edge(self, side: int, edge: int) -> InputSpec:
        """Mutates a run that reached the branch of `edge`, usually that with the least distance."""
        program, rng = self._executor.programs[side], self.rng
        block = side, self.region.functions[side].edges[edge].source
        runs = [run for run in reversed(self.corpus) if block in run.blocks][: Limits.MAX_PARENTS]
        mutators = {
            run: BranchDistanceMutator(program, run.results[side].registers, self.roles.live_ins)
            for run in runs
        }
        runs.sort(key=lambda run: mutators[run].compute_distance(edge))
        run = runs[0 if rng.draw_int(3) else rng.draw_int(len(runs))]
        spec = run.input.spec.copy()
        spec.protected_key = mutators[run].mutate_spec(spec, run.input, edge, rng)
        return spec
