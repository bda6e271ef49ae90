"""Checks a clone by running its GIMPLE from before and after the loop and vector passes.

A clone agrees only if all of its new code has run; otherwise it is "unchecked". Inputs come from
fixed seeds and work is counted in steps, so the result is the same on every machine.
"""

from cloneprune.code import floating_point
from cloneprune.formats.check import AGREED, DIFFERS, EQUIVALENT, UNCHECKED, Check
from cloneprune.formats.record import CompiledFunction, Record
from cloneprune.interpreter.values import Unsupported
from cloneprune.ir.snapshots import Snapshot
from cloneprune.validate import failures
from cloneprune.validate.classification import is_independent_of_cut_points
from cloneprune.validate.context import ValidationContext
from cloneprune.validate.coverage import BlockCoverage
from cloneprune.validate.executor import DifferentialExecutor
from cloneprune.validate.fp_rules import check_rounding
from cloneprune.validate.limits import Limits
from cloneprune.validate.mutators import MUTATORS, Mutator
from cloneprune.validate.pairing import SOURCE, TARGET, SnapshotPairing
from cloneprune.validate.reference import Reference
from cloneprune.validate.regions import BlockId, Region, RegionBuilder
from cloneprune.validate.search import DifferenceFound, Search
from cloneprune.validate.target_dependence import find_target_dependence
from cloneprune.validate.x86_pairs import check_unused_lanes

# SVE vector lengths in units of 16 bytes. The first gets the most runs, and the fallbacks are only
# for blocks that no other length reaches.
_SVE_SCALES, _FALLBACK_SVE_SCALES = (3, 1, 16), (2, 4, 8)


def check_clone(
    record: Record,
    clone: CompiledFunction,
    original: CompiledFunction,
    snapshots: list[Snapshot],
    reference: Reference | None,
    relaxes_floating_point: bool,
) -> Check:
    """`snapshots` are the clone's. Without optimization there are none, and no `reference`."""
    if not snapshots or not reference:
        is_exact = relaxes_floating_point or floating_point.has_same_contractions(clone, original)
        return Check(UNCHECKED if is_exact else DIFFERS, "GCC's loop passes did not run on it")
    source = snapshots[SOURCE]
    check = (
        (None if relaxes_floating_point else check_rounding(clone, original, source))
        or find_target_dependence(record, clone, original, source)
        or reference.check_conversions(snapshots)
        or (None if relaxes_floating_point else reference.check_folding(snapshots))
        or (
            None
            if relaxes_floating_point
            else reference.check_rtl_unrolling(original, clone, source)
        )
        or reference.check_by_running(source, relaxes_floating_point)
        or check_snapshots(record, snapshots, relaxes_floating_point)
    )
    if check.counterexample and reference.snapshots[TARGET].has_vectors():
        # If the vectorizer changed the original too, a scalar retry would differ from the original.
        original_check = check_snapshots(record, reference.snapshots, relaxes_floating_point)
        check.can_retry = original_check.state != DIFFERS
    if check.has_passed and record.architecture == "x86-64":
        return check_unused_lanes(record, clone, original, source) or check
    return check


def check_snapshots(
    record: Record, snapshots: list[Snapshot], relaxes_floating_point: bool
) -> Check:
    if snapshots[SOURCE].text == snapshots[TARGET].text:
        return Check(EQUIVALENT, "the loop and vector passes changed nothing")
    return SnapshotChecker(record, snapshots, relaxes_floating_point).check_function()


class SnapshotChecker:
    def __init__(self, record: Record, snapshots: list[Snapshot], relaxes_rounding: bool) -> None:
        # The mutant soak removes entries of `mutators`, and reads which ones found a difference.
        self.mutators: tuple[Mutator, ...] = MUTATORS
        self.detecting_mutators: set[str] = set()
        self._record, self._context = record, ValidationContext(snapshots, relaxes_rounding)
        source, target, final = self._context.functions
        self._pairing = SnapshotPairing(source, target)
        self._coverage = BlockCoverage(self._pairing, final)
        is_scalable = snapshots[TARGET].has_scalable_vectors()
        self._scales = _SVE_SCALES + _FALLBACK_SVE_SCALES if is_scalable else (1,)
        self._steps_left, self._run_count = Limits.CLONE_STEPS, 0
        self._failures: list[Check] = []

    def check_function(self) -> Check:
        coverage = self._coverage
        for region in self._check_regions():
            if missing := coverage.list_uncovered(region, coverage.required):
                self._fail_unchecked(region, missing, "no input was found that runs all of it")
            elif coverage.covered.isdisjoint(region.block_ids):
                self._fail_unchecked(region, region.block_ids, "no input was found that runs it")
        if self._failures:
            return failures.merge_failures(self._failures)
        if not self._run_count:
            return Check(EQUIVALENT, "the loop and vector passes changed nothing that matters")
        changed = {block for block in coverage.optional if block[0] == TARGET}
        blocks = f"{len(changed & coverage.covered)} of {len(changed)} transformed blocks"
        return Check(AGREED, f"{self._run_count} runs agreed, through {blocks}")

    def _check_regions(self) -> list[Region]:
        """A difference that may be due to a cut point counts unless a wider region shows none."""
        builder, coverage = RegionBuilder(self._pairing), self._coverage
        deferred: list[tuple[list[BlockId], Check]] = []
        pending = list(regions := builder.build_changed_regions())
        while pending:
            try:
                self._check_region(region := pending.pop())
            except DifferenceFound as error:
                run, failure = error.run, self._describe_difference(error)
                if (
                    not is_independent_of_cut_points(error.executor, run)
                    and len(deferred) < Limits.MAX_WIDENINGS
                    and builder.widen_region(region, run.results[SOURCE].stop_edge)
                ):
                    executed = coverage.required & run.blocks or coverage.optional & run.blocks
                    deferred.append((region.select_blocks(executed or coverage.required), failure))
                    coverage.covered.difference_update(region.block_ids)
                    pending = list(regions := builder.build_changed_regions())
                else:
                    self._failures.append(failure)
                    coverage.covered.update(region.block_ids)
        self._failures += [check for blocks, check in deferred if set(blocks) - coverage.covered]
        return regions

    def _describe_difference(self, error: DifferenceFound) -> Check:
        self.detecting_mutators.add(error.run.input.spec.mutator)
        return failures.describe_difference(self._record, self._coverage, error)

    def _check_region(self, region: Region) -> None:
        coverage = self._coverage
        required = coverage.list_uncovered(region, coverage.required)
        missing = required + coverage.list_uncovered(region, coverage.optional)
        is_covered = not missing and region.select_blocks(coverage.optional)
        if is_covered and coverage.covers_phi_edges(region):
            return
        new_code = [block for block in required if block[0] == TARGET]
        try:
            for scale in self._scales if new_code else self._scales[:1]:
                uncovered = coverage.required.intersection(new_code) - coverage.covered
                if uncovered or scale not in _FALLBACK_SVE_SCALES:
                    executor = self._context.create_executor(region, scale)
                    self._search_region(executor, new_code, is_first=scale == self._scales[0])
        except Unsupported as operation:
            self._fail_unchecked(region, missing, f"the checker does not know {operation}")

    def _search_region(
        self, executor: DifferentialExecutor, new_code: list[BlockId], is_first: bool
    ) -> None:
        """`is_first` is true for the first SVE vector length, which gets every phase."""
        coverage, region = self._coverage, executor.region
        required = coverage.list_uncovered(region, coverage.required)
        max_steps = Limits.REGION_STEPS + Limits.BLOCK_STEPS * len(required)
        search = Search(executor, min(max_steps, self._steps_left), self.mutators)
        expected = new_code + region.select_blocks(coverage.new_latches)
        optional = coverage.list_uncovered(region, coverage.optional) if is_first else []
        search.cover_blocks([], required, expected, optional)
        if is_first:
            search.cover_edges(coverage.list_edges(region))
        has_new_coverage = bool(search.covered.intersection(new_code) - coverage.covered)
        if is_first or has_new_coverage:
            search.try_special_floats(expected)
        if (is_first and new_code) or has_new_coverage:
            max_steps = Limits.STATEMENT_STEPS * len(region.list_statements(TARGET))
            search.mutate_inputs(expected, max(max_steps, Limits.MIN_MUTATION_STEPS))
        else:
            search.mutate_inputs(new_code, 0)
        if is_first:
            search.isolate_exceptions()
        self._steps_left -= executor.step_count
        self._run_count += len(search.corpus)
        coverage.add_runs(region, search.corpus)

    def _fail_unchecked(self, region: Region, missing: list[BlockId], reason: str) -> None:
        loops = self._coverage.find_source_loops(region, missing)
        self._failures.append(failures.describe_unchecked(self._record, region, loops, reason))
        self._failures[-1].blames_epilogues = self._coverage.are_epilogues(missing)
        self._coverage.covered.update(missing)
