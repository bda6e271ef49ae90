"""Decides whether a difference between the two functions' machine code is the compiler's fault."""

from cloneprune.execution import difference as kinds
from cloneprune.execution.callees import PURE_STUB
from cloneprune.execution.difference import Difference
from cloneprune.execution.job import Job
from cloneprune.execution.replay import Inconclusive, InvalidInput, Replay
from cloneprune.execution.shapes import RESULT, get_size
from cloneprune.interpreter.floats import DIVISION_BY_ZERO, INVALID, OVERFLOW
from cloneprune.interpreter.memory import BYTE, PAGE_BITS, PAGE_SIZE, MemoryPage
from cloneprune.interpreter.values import is_aggregate, is_float
from cloneprune.ir.types import Type

# In the order of the runner's numbers.
EXCEPTIONS = (INVALID, DIVISION_BY_ZERO, OVERFLOW)
# The byte with which the runner fills the stack, and another.
_FILLERS = (0, 0x41)
_NULL_PAGE_BYTES = 1 << 20
# The bits of infinity, by the width of the format.
_INFINITIES = frozendict({16: 0x7C00, 32: 0x7F800000, 64: 0x7FF << 52})


def confirm_difference(job: Job, difference: Difference) -> Replay:
    """Returns the replay of the clone's source, or raises `InvalidInput` or `Inconclusive`."""
    subject = job.subject
    source, original_source = subject.clone_snapshots[0], subject.original_snapshots[0]
    replay = original_replay = Replay(job, difference, source, _FILLERS[0])
    # GCC may already have exploited undefined behavior in only one of the functions.
    if original_source.text != source.text and subject.has_same_callees():
        original_replay = Replay(job, difference, original_source, _FILLERS[0])
    effects = replay.summarize_effects()
    if Replay(job, difference, source, _FILLERS[1]).summarize_effects() != effects:
        raise InvalidInput
    if job.rules.assumes_independence:
        # The input may violate an `ivdep` pragma or an inlined `restrict`. GIMPLE would show that.
        for snapshots in (subject.original_snapshots, subject.clone_snapshots):
            if Replay(job, difference, snapshots[-1], _FILLERS[0]).summarize_effects() != effects:
                raise InvalidInput
    _check_stubs(job)
    match difference.kind:
        case kinds.CALLEE | kinds.ARGUMENT if not subject.has_same_callees():
            raise Inconclusive("GCC removed or inlined a call in one of the functions")
        case kinds.RESULT if replay.result.return_value is None and job.results:
            if not is_aggregate(job.function.result_type):
                raise InvalidInput
        case kinds.EXCEPTION if (
            EXCEPTIONS[difference.position] in original_replay.result.exceptions
        ):
            # The source raises it, so the original merely omits an unused operation.
            raise InvalidInput
        case kinds.SIGNAL:
            _check_fault(replay, difference)
        case kinds.MEMORY:
            _check_store(job, replay, difference)
    return replay


def _check_stubs(job: Job) -> None:
    """A stub's result is arbitrary, so it differs from that of an instruction that replaces it."""
    subject, stubs = job.subject, job.stubs
    original, clone = (
        {stubs.index_by_symbol.get(symbol) for symbol in code.symbols}
        for code in (subject.original, subject.clone)
    )
    for index, stub in enumerate(stubs.stubs):
        is_in_one = (index in original) != (index in clone)
        if stub.kind == PURE_STUB and (is_in_one or stub.name in subject.builtins):
            raise Inconclusive(f"GCC may have expanded a call of {stub.name} in one function")


def _check_fault(replay: Replay, difference: Difference) -> None:
    """GCC may read any part of a struct that the source accesses, or of a C++ reference."""
    address, sizes = difference.position, replay.result.aggregate_sizes
    if any(start <= address < start + size for start, size in sizes.items()):
        raise InvalidInput
    if 0 < address < _NULL_PAGE_BYTES and 0 in difference.slot_values and not difference.guard_side:
        raise Inconclusive("it reads through a null pointer that GCC may know to be valid")


def find_stored_element(replay: Replay, native_address: int) -> tuple[int, Type | None]:
    """The native address and type of the scalar that the source last stored at `native_address`.

    The type is None if the source does not store there, and a byte for a block operation.
    """
    page, offset = _find_page(replay, native_address)
    if not page or not page.write_mask[offset]:
        return native_address, None
    for start, stored in reversed(page.stored_types.items()):
        if 0 <= offset - start < get_size(stored):
            element = stored if is_aggregate(stored) else stored.element
            return native_address - (offset - start) % get_size(element), element
    return native_address, BYTE


def _find_page(replay: Replay, address: int) -> tuple[MemoryPage | None, int]:
    for memory in replay.space.objects_by_id.values():
        base = replay.get_native_address(memory)
        if base and memory.storage and 0 <= address - base < (memory.storage.size or 1 << 20):
            address += memory.address - base
            break
    return replay.result.pages.get(address >> PAGE_BITS), address % PAGE_SIZE


def _check_store(job: Job, replay: Replay, difference: Difference) -> None:
    address, element = find_stored_element(replay, difference.position)
    shift = 8 * (difference.position % 8)
    initial = (difference.read_memory(difference.position, 1) or b"\0")[0]
    expected, actual = (value >> shift & 255 for value in (difference.expected, difference.actual))
    if element and is_aggregate(element):
        raise Inconclusive("it copies a struct, whose padding may differ")
    # The runner knows an object's floats only approximately, and they may be copied as integers.
    if job.model.roles.uses_floats and _may_be_equal_floats(job, difference, element):
        if element and is_float(element):
            raise InvalidInput
        raise Inconclusive("it copies a NaN or a zero, whose sign may differ")
    if element and is_float(element) and address % get_size(element):
        raise Inconclusive("it stores a misaligned float, which may be a NaN")
    if job.rules.has_indirect_clobbers and initial in (expected, actual):
        raise Inconclusive("GCC may drop a store to an object whose lifetime ends")
    is_in_result = any(
        item.shape is job.shapes.inputs[RESULT].pointee
        for item in job.model.objects
        if 0 <= difference.position - item.address < item.size
    )
    if not element and (expected != initial or is_in_result):
        raise Inconclusive("the source does not store the bytes that differ")


def _may_be_equal_floats(job: Job, difference: Difference, element: Type | None) -> bool:
    """Whether the differing bytes could be two NaNs, or two zeros whose signs do not matter."""
    widths = [8 * get_size(element)] if element and is_float(element) else [32, 64]
    for width in widths:
        shift, mask = 8 * (difference.position % 8) // width * width, (1 << width - 1) - 1
        magnitudes = [value >> shift & mask for value in (difference.expected, difference.actual)]
        are_zeros = not any(magnitudes) and not job.rules.keeps_signed_zeros
        if are_zeros or min(magnitudes) > _INFINITIES[width]:
            return True
    return False
