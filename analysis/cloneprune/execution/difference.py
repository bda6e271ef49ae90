"""A difference that the runner reports, with the whole input (plugin/runtime/runner/comparison.h)."""

from cloneprune.execution.addresses import MAX_ARGUMENTS
from cloneprune.execution.input_model import InputModel
from cloneprune.execution.process import RunnerProcess

SIGNAL, TERMINATION, CALLEE, ARGUMENT, REGISTER, RESULT, MEMORY, EXCEPTION = range(2, 10)


class Difference:
    def __init__(self, process: RunnerProcess, model: InputModel) -> None:
        self.flushes_denormals, self.rounding, self.vector_bytes, *rest = process.receive_words(9)
        # `guard_side` is 1 if an array ends at an unmapped page, and -1 if one starts at it.
        self.guard_side, self.has_stopped, self.raised_invalid, *counts = rest
        call_count, page_count, self._page_bytes = counts
        # `position` is an address, a register's location, or the index of a result or a call.
        self.kind, self.position, self.argument, *values = process.receive_words(5)
        self.expected, self.actual = (value % 2**64 for value in values)
        self.slot_values = process.receive_words(len(model.slots))
        self.origins = process.receive_words(len(model.objects))
        # The stub's index and the result, for each of the original's calls with side effects.
        self.calls = [process.receive_words(2 + MAX_ARGUMENTS)[:2] for _ in range(call_count)]
        self._pages: dict[int, bytes] = {}
        for _ in range(page_count):
            (address,) = process.receive_words(1)
            self._pages[address] = process.receive_bytes(self._page_bytes)

    def read_memory(self, address: int, size: int) -> bytes | None:
        """The initial bytes, with zeros for unmapped pages, or None if all of them are unmapped."""
        offset = address % self._page_bytes
        pages = list(
            map(self._pages.get, range(address - offset, address + size, self._page_bytes))
        )
        data = b"".join([page or bytes(self._page_bytes) for page in pages])
        return data[offset : offset + size] if any(pages) else None
