"""Searches a region's inputs for a difference: first by coverage, and then by mutation."""

lazy from collections.abc import Callable, Iterable, Iterator

from cloneprune.validate.classification import RunClass, classify_run
from cloneprune.validate.executor import DifferentialExecutor, DifferentialRun
from cloneprune.validate.inputs import InputSpec
from cloneprune.validate.limits import Limits
from cloneprune.validate.mutators import MUTATORS, Mutator, Phase, Runs
from cloneprune.validate.pairing import SOURCE, TARGET
from cloneprune.validate.regions import BlockId, EdgeId
from cloneprune.validate.spec_generator import SpecGenerator

# A length may count blocks of elements, so the attempts at a first run divide it by these in turn.
_LENGTH_DIVISORS = (1, 4, 4, 16, 1)


class DifferenceFound(Exception):
    """Ends a search. `run_class` is MISMATCH or INCONCLUSIVE."""

    def __init__(
        self, executor: DifferentialExecutor, run: DifferentialRun, run_class: RunClass
    ) -> None:
        super().__init__(run.difference and run.difference.description)
        self.executor, self.run, self.run_class = executor, run, run_class


class Search:
    def __init__(
        self, executor: DifferentialExecutor, max_steps: int, mutators: Iterable[Mutator] = MUTATORS
    ) -> None:
        self._executor, self._region = executor, executor.region
        self._max_steps, self._mutators = max_steps, mutators
        # The runs that count as evidence, and the blocks that they executed.
        self.corpus: Runs = []
        self.covered: set[BlockId] = set()
        self._generator = SpecGenerator(executor, self.corpus)
        self._tried_keys: set[str] = set()
        # Agreement on an invalid input is evidence too, until such an input shows a difference.
        self._requires_preconditions = False

    def _run_specs(self, specs: Iterable[InputSpec], step_limit: float = float("inf")) -> None:
        """The search loop. Draws from `specs` while the step count is below `step_limit`."""
        executor, iterator, retry = self._executor, iter(specs), None
        while spec := retry or (executor.step_count < step_limit and next(iterator, None)):
            retry, (input_key, attempt_key) = None, spec.get_keys()
            self._tried_keys.add(attempt_key)
            if executor.step_count > self._max_steps or not (run := executor.run_input(spec)):
                continue
            if spec.get_keys()[0] == input_key:
                # The run terminated and no guard changed it, so other limits would change nothing.
                self._tried_keys.add(input_key)
            run_class = classify_run(executor, run)
            run.satisfies_preconditions = run_class is not RunClass.PRECONDITION_VIOLATED
            if not run.difference:
                if run_class is RunClass.MATCH or not self._requires_preconditions:
                    self.corpus.append(run)
                    self.covered |= run.blocks
            elif run_class is RunClass.PRECONDITION_VIOLATED:
                self._requires_preconditions = True
                self.corpus[:] = [run for run in self.corpus if run.satisfies_preconditions]
                self.covered = {block for run in self.corpus for block in run.blocks}
            elif run_class is RunClass.INCONCLUSIVE and executor.loop_shortener:
                executor.loop_shortener, retry = None, spec
                self.corpus.clear()
                self.covered.clear()
            else:
                raise DifferenceFound(executor, run, run_class)

    def cover_blocks(
        self,
        initial_specs: list[InputSpec],
        required: list[BlockId],
        expected: list[BlockId],
        optional: list[BlockId],
    ) -> None:
        """Runs `initial_specs`, then tries to cover each list, with fewer attempts for the later."""
        executor, list_edges = self._executor, self._list_uncovered_in_edges
        self._run_specs(initial_specs)
        self._run_specs(self._generate_first_specs())
        self._take_edges(lambda: list_edges(required), Limits.REQUIRED_ATTEMPTS, self._max_steps)
        if (shortener := executor.loop_shortener) and not self.covered.issuperset(required):
            # A branch may be taken only in the skipped iterations.
            executor.loop_shortener = None
            self._run_specs([self._generator.create_spec()])
            executor.loop_shortener = shortener
        self._take_edges(lambda: list_edges(expected), Limits.EXPECTED_ATTEMPTS, self._max_steps)
        self._take_edges(lambda: list_edges(optional))

    def _generate_first_specs(self) -> Iterator[InputSpec]:
        """Yields inputs until one run enters the corpus."""
        count = Limits.REQUIRED_ATTEMPTS if self._region.pairing else Limits.EXPECTED_ATTEMPTS
        for attempt in range(count):
            if not self.corpus:
                spec = self._generator.create_spec()
                spec.length = spec.length // _LENGTH_DIVISORS[attempt % len(_LENGTH_DIVISORS)] or 1
                spec = (attempt % 4 in (1, 2) and self._executor.repaired_spec) or spec
                spec.ignores_guards = attempt > Limits.GUARDED_ATTEMPTS
                yield spec

    def cover_edges(self, target_edges: list[int]) -> None:
        def list_untaken_edges() -> list[EdgeId]:
            runs = [run for run in self.corpus if run.satisfies_preconditions]
            taken = {
                edge for run in runs for edge in (run.results[TARGET].stop_edge, *run.target_edges)
            }
            return [(TARGET, edge) for edge in target_edges if edge not in taken]

        self._take_edges(list_untaken_edges)

    def _take_edges(
        self,
        list_missing: Callable[[], list[EdgeId]],
        max_attempts: int = Limits.OPTIONAL_ATTEMPTS,
        max_steps: int = Limits.OPTIONAL_STEPS,
    ) -> None:
        def generate_specs() -> Iterator[InputSpec]:
            attempts: dict[EdgeId, int] = {}
            covered_count = stalled_runs = progress_step = -1
            while frontier := self._find_frontier(list_missing()):
                if covered_count != len(self.covered):
                    covered_count, stalled_runs = len(self.covered), 0
                    progress_step = self._executor.step_count
                stalled_runs += 1
                stalled_steps = self._executor.step_count - progress_step
                if stalled_runs > Limits.STALLED_RUNS and stalled_steps > Limits.STALLED_STEPS:
                    return
                edge = min(frontier, key=lambda edge: attempts.get(edge, 0))
                attempts[edge] = attempt = attempts.get(edge, 0) + 1
                if attempt > max_attempts:
                    return
                is_restart = attempt % Limits.RESTART_INTERVAL == 0
                spec = generator.create_spec() if is_restart else generator.approach_edge(*edge)
                # In a triangular nest, a longer inner loop makes the outer one longer too.
                factor = Limits.ITERATION_FACTOR * (1 + attempt // 3)
                spec.iteration_factor = max(spec.iteration_factor, factor)
                spec.ignores_guards |= attempt > Limits.GUARDED_ATTEMPTS
                # The mutation changes nothing if the branch depends on no input.
                if self._tried_keys.isdisjoint(spec.get_keys()):
                    yield spec

        generator, step_count = self._generator, self._executor.step_count
        self._run_specs(generate_specs(), min(step_count + max_steps, self._max_steps) + 1)

    def _list_uncovered_in_edges(self, blocks: list[BlockId]) -> list[EdgeId]:
        return [
            (side, edge)
            for side, block in blocks
            if (side, block) not in self.covered
            for edge in self._region.functions[side].in_edges[block]
            if edge not in self._region.stops[side]
        ]

    def _find_frontier(self, missing: list[EdgeId]) -> list[EdgeId]:
        """The edges out of covered branches that lead to a `missing` edge."""
        frontier, visited, blocks = [], set(missing), set(self._region.block_ids)
        for side, edge in missing:
            function = self._region.functions[side]
            if (block := (side, function.edges[edge].source)) in self.covered:
                frontier += [(side, edge)] if function.get_branch(block[1]) else []
            elif block in blocks:
                in_edges = self._list_uncovered_in_edges([block])
                missing += [in_edge for in_edge in in_edges if in_edge not in visited]
                visited.update(in_edges)
        return frontier

    def select_parents(self, blocks: list[BlockId]) -> Runs:
        """A greedy set cover of `blocks` by runs of the corpus, which prefers valid, short runs."""

        def rank_run(run: DifferentialRun) -> tuple[int, bool, int]:
            return len(run.blocks & remaining), run.satisfies_preconditions, -run.source_step_count

        remaining = self.covered.intersection(blocks)
        parents: Runs = []
        while self.corpus and (remaining or not parents):
            parents.append(max(self.corpus, key=rank_run))
            remaining -= parents[-1].blocks
        return parents

    def _apply_mutators(self, phase: Phase, parents: Runs) -> list[list[InputSpec]]:
        mutators = [mutator for mutator in self._mutators if parents and mutator.phase is phase]
        return [mutator.generate_specs(self._generator, parents) for mutator in mutators]

    def try_special_floats(self, blocks: list[BlockId]) -> None:
        for specs in self._apply_mutators(Phase.SPECIAL_FLOATS, self.select_parents(blocks)[:1]):
            self._run_specs(specs)

    def mutate_inputs(self, blocks: list[BlockId], max_steps: int) -> None:
        """Runs queues of mutated inputs round-robin. The first round ignores `max_steps`."""
        parents, step_limit = self.select_parents(blocks), self._executor.step_count + max_steps
        queues = [[*specs for specs in self._apply_mutators(Phase.DATA, [run])] for run in parents]
        if parents and max_steps and self._generator.lane_count > 1:
            queues += self._apply_mutators(Phase.BOUNDARIES, parents)
            queues[0] += [*specs for specs in self._apply_mutators(Phase.RANDOM, parents)]
        self._run_specs([queue[0] for queue in queues if queue])
        for index in range(1, max(map(len, queues), default=0)):
            self._run_specs([queue[index] for queue in queues if index < len(queue)], step_limit)

    def isolate_exceptions(self) -> None:
        """Where the target raises more exceptions, a shorter run may leave the source with none."""
        parents = [
            run
            for run in self.corpus
            if run.results[TARGET].exception_count > run.results[SOURCE].exception_count
        ]
        step_limit = self._executor.step_count + Limits.OPTIONAL_STEPS
        for specs in self._apply_mutators(Phase.EXCEPTIONS, parents):
            self._run_specs(specs, step_limit)
