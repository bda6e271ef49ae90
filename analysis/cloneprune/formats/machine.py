"""A function's final instructions, as assembly text, and the blocks and loops that hold them."""

from cloneprune.formats.syntax import split_rows

# The number of the "loop" that is the whole function.
NO_LOOP = 0
_LOOP_ROW = "loop\t"


class MachineBlock:
    def __init__(self, gcc_frequency: float, instructions: list[str], locations: list[str]) -> None:
        self.gcc_frequency = gcc_frequency
        self.instructions, self.locations = instructions, locations
        self.successors: list[int] = []
        self.probabilities: list[float] = []
        # The innermost loop's number; None for a block created after GCC freed its loop tree.
        self.loop: int | None = None


class ScalarLoop:
    """A loop just before vectorization. Counts are iterations per entry, or 0 if unknown."""

    def __init__(self, field: str) -> None:
        parent, *fields = field.split()
        self.parent, counts = int(parent), map(_parse_count, fields)
        # `entries` is per iteration of the parent. `known` is a constant or comes from a profile.
        self.entries, self.gcc_guess, self.known, self.likely_bound, self.bound = counts


class VectorizedLoop:
    """A loop just after vectorization, which divides `bound` by the vectorization factor."""

    def __init__(self, field: str) -> None:
        bound, vectors = field.split()
        self.bound = _parse_count(bound)
        self.has_vectors = vectors != "scalar"
        self.is_scalable = vectors == "scalable"


class LoopHistory:
    """GCC's transformations of one loop, which may be absent from the final code."""

    def __init__(self, row: str) -> None:
        _, number, parent, origin, maker, exits, *factors, before, after = row.split("\t")
        self.number = int(number)
        # The parent loop in the final code; None if this loop was eliminated.
        self.parent = int(parent) if parent else None
        # The loop that this is a copy of, or NO_LOOP, and the pass that made it, if any.
        self.origin, self.creating_pass = int(origin), maker
        # The number of exits when the loop was first recorded.
        self.exits = int(exits)
        # Unrolling factors: before the vectorizer, after it, and after GIMPLE.
        self.jammed, self.unrolled, self.unrolled_late = map(int, factors)
        self.before = ScalarLoop(before) if before else None
        self.after = VectorizedLoop(after) if after else None


class MachineCode:
    def __init__(self, instructions: str, layout: str) -> None:
        self.text, self._layout = instructions, layout
        self._loops: dict[int, LoopHistory] | None = None

    def get_instructions(self) -> list[str]:
        return split_rows(self.text)

    def get_loops(self) -> dict[int, LoopHistory]:
        """Return the loops by number, each copy after its origin. Format 1 has no loops."""
        if self._loops is None:
            self._loops = _parse_loops(self._layout)
        return self._loops

    def parse_blocks(self) -> list[MachineBlock]:
        """Return the blocks in output order, after an empty entry block."""
        instructions, loops = self.get_instructions(), self.get_loops()
        rows = [r.split("\t") for r in split_rows(self._layout) if not r.startswith(_LOOP_ROW)]
        indices = {row[0]: index for index, row in enumerate(rows)}
        blocks, end = [], 0
        for _, frequency, edges, location_field, *loop in rows:
            locations = location_field.split()
            start, end = end, end + len(locations)
            block = MachineBlock(float(frequency), instructions[start:end], locations)
            for edge in edges.split():
                number, _, probability = edge.partition(":")
                if number in indices:
                    block.successors.append(indices[number])
                    block.probabilities.append(float(probability))
            if loop and loop[0] and (loop[0] == str(NO_LOOP) or int(loop[0]) in loops):
                block.loop = int(loop[0])
            blocks.append(block)
        return blocks


def _parse_loops(layout: str) -> dict[int, LoopHistory]:
    loops: dict[int, LoopHistory] = {}
    for loop in [LoopHistory(row) for row in split_rows(layout) if row.startswith(_LOOP_ROW)]:
        is_new = loop.number > NO_LOOP and loop.number not in loops
        has_factors = min(loop.jammed, loop.unrolled, loop.unrolled_late) > 0
        if not (is_new and has_factors and (loop.origin == NO_LOOP or loop.origin in loops)):
            raise ValueError("inconsistent loops")
        loops[loop.number] = loop
    for loop in loops.values():
        _infer_parent_origin(loop, loops)
    return loops


def _infer_parent_origin(loop: LoopHistory, loops: dict[int, LoopHistory]) -> None:
    """Set the origin of a parent that jump threading created around `loop`.

    The origin is the former parent if that was eliminated, and otherwise `loop` itself.
    """
    parent = loops.get(loop.parent or NO_LOOP)
    if parent is None or parent.origin or parent.before:
        return
    while loop.origin and not loop.before:
        loop = loops[loop.origin]
    if loop.before:
        former = loops.get(loop.before.parent)
        origin = former if former and former.parent is None else loop
        if origin.number < parent.number:
            parent.origin = origin.number


def _parse_count(text: str) -> float:
    if not 0 <= (count := float(text)) < 1e30:
        raise ValueError(text)
    return count


def get_mnemonic(instruction: str) -> str:
    return instruction.split(None, 1)[0]
