"""Builds the reason of a failed check, and finds the loops to blame for it."""

from cloneprune.code.reasons import format_location
from cloneprune.formats.check import DIFFERS, UNCHECKED, Check
from cloneprune.formats.record import Record
from cloneprune.interpreter.memory import PAGE_BITS, get_object_id
from cloneprune.ir.statements import Effect
from cloneprune.validate.classification import RunClass, proves_miscompile
from cloneprune.validate.counterexample import Counterexample
from cloneprune.validate.coverage import BlockCoverage
from cloneprune.validate.pairing import SOURCE
from cloneprune.validate.regions import Region
from cloneprune.validate.search import DifferenceFound


def describe_unchecked(record: Record, region: Region, loops: list[int], reason: str) -> Check:
    code = _describe_code(record, region, loops)
    return Check(UNCHECKED, f"{code} cannot be checked: {reason}", loops)


def describe_difference(record: Record, coverage: BlockCoverage, error: DifferenceFound) -> Check:
    executor, run, region = error.executor, error.run, error.executor.region
    # `coverage` does not know the blocks of the final code.
    blocks = [block for block in sorted(run.blocks) if region.pairing or block[0] == SOURCE]
    loops = coverage.find_source_loops(region, blocks)
    # Later loops may only have propagated a wrong value. If not, the retry will show it.
    loops = _find_first_wrong_store(error, loops) or loops
    if error.run_class is RunClass.INCONCLUSIVE:
        return describe_unchecked(record, region, loops, "it calls other functions")
    verb = "changed" if proves_miscompile(executor, run) else "may have changed"
    code = _describe_code(record, region, loops)
    check = Check(DIFFERS, f"GCC {verb} what {code} does: {error}", loops)
    check.counterexample = Counterexample(record, error).list_rows()
    return check


def merge_failures(failures: list[Check]) -> Check:
    merged = min(failures, key=lambda failure: failure.state != DIFFERS)
    merged.blamed_loops = sorted({loop for failure in failures for loop in failure.blamed_loops})
    merged.blames_epilogues = all(failure.blames_epilogues for failure in failures)
    return merged


def _describe_code(record: Record, region: Region, loops: list[int]) -> str:
    source, statements = region.functions[SOURCE], region.list_statements(SOURCE)
    if loops:
        loop = source.loops[loops[0]]
        statements = source.get_exit_branches(loop)[-1:] + source.get_direct_statements(loop)
    location = next(filter("-".__ne__, map(source.get_location, statements)), "-")
    return f"the {'loop' if loops else 'code'}{format_location(record, location)}"


def _find_first_wrong_store(error: DifferenceFound, loops: list[int]) -> list[int]:
    """The first of `loops`, in source order, that stores to an array whose contents differ."""
    region, space = error.executor.region, error.executor.constraints.space
    source, target_pages = region.functions[SOURCE], error.run.results[-1].pages
    arrays = {
        memory_object.name
        for number, page in error.run.results[SOURCE].pages.items()
        if number in target_pages and page.data != target_pages[number].data
        if (memory_object := space.objects_by_id.get(get_object_id(number << PAGE_BITS)))
    }
    for number in sorted(loops, key=lambda number: source.loops[number].header):
        statements = source.get_direct_statements(source.loops[number])
        bases = [store.operands[0] for store in statements if store.effect is Effect.WRITES]
        if arrays.intersection(bases + source.get_backward_slice(bases, region.shared_live_ins)):
            return [number]
    return []
