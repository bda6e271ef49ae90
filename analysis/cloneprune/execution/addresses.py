"""The fixed addresses and the limits of the runner, as in plugin/runtime/runner/job.h."""

STATE, IMAGE, VARIABLES, VARIABLES_END = 0x6D000000, 0x6D010000, 0x6E000000, 0x7F000000
# The members of the state.
FUEL, SCRATCH, CALLEE, HANDLERS, UNEXECUTED = (STATE + offset for offset in (0, 8, 16, 24, 4096))
HEAP, HEAP_OBJECT_BYTES = 1 << 36, 1 << 28
STUB_BYTES = 32
# No CPU has larger pages.
MAX_PAGE_BYTES = 1 << 16

MAX_OBJECTS, MAX_SLOTS, MAX_CALLEES, MAX_BLOCKS = 512, 512, 500, 4096
MAX_TYPES, MAX_ARGUMENTS, MAX_RESULTS = 16, 12, 32

# The locations of the first register of each kind, and of the first stack argument.
GENERAL_REGISTERS, VECTOR_REGISTERS, PREDICATE_REGISTERS, STACK_ARGUMENTS = 0, 512, 8704, 1 << 20


class CannotRun(Exception):
    """The message says why a clone's machine code cannot be run."""


def round_up(value: int, alignment: int) -> int:
    return value + -value % alignment
