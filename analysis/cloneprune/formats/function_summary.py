"""Summaries of a function before and after it is cloned automatically."""

from cloneprune.formats.syntax import split_rows, unescape_field


class LoopSummary:
    """An innermost loop. `calls` counts only the calls that may write memory."""

    def __init__(self, fields: list[str]) -> None:
        self.calls, self.exits, self.statements = map(int, fields[:3])
        self.statements_per_call = float(fields[3])
        self.is_simple = self.exits == 1 and not self.calls


class FunctionSummary:
    def __init__(self, fields: list[str], body: str) -> None:
        symbol, name, self.location, self.target, statements, calls, executed, measured = fields
        self.symbol, self.source_name = unescape_field(symbol), unescape_field(name)
        self.statements, self.calls = int(statements), int(calls)
        self.statements_per_call = float(executed)
        # The call count in the profile; None without a profile.
        self.measured_calls = int(measured) if measured else None
        # The statements per call outside all loops.
        self.setup_statements = 0.0
        self.loops: list[LoopSummary] = []
        # For each callee whose clone could be called: the calls per call of this function.
        self.callees: dict[str, float] = {}
        sets: dict[str, set[str]] = {}
        for row in split_rows(body):
            kind, *values = row.split("\t")
            if kind == "loop":
                self.loops.append(LoopSummary(values))
            elif kind == "setup":
                self.setup_statements = float(values[0])
            elif kind == "call":
                self.callees[unescape_field(values[0])] = float(values[1])
            else:
                sets[kind] = set(map(unescape_field, values))
        # Boolean properties, such as "cold" and "rotate".
        self.traits = sets.get("traits", set())
        self.attributes = sets.get("attributes", set())
        self.builtins = {name.removeprefix("__builtin_") for name in sets.get("builtins", ())}
        # The mnemonic of each line of the function's inline assembly.
        self.assembly = sets.get("assembly", set())
        # The optimization options that the user set; "-fpeel-loops" also stands for its negation.
        self.explicit_options = sets.get("explicit", set())

    @property
    def simple_loops(self) -> list[LoopSummary]:
        return [loop for loop in self.loops if loop.is_simple]

    def compute_work_fraction(self, parts: list[LoopSummary] | list[VectorizationSummary]) -> float:
        """Return the fraction of executed statements in `parts`, by GCC's estimated frequencies."""
        work = sum([part.statements_per_call for part in parts])
        return work / self.statements_per_call if self.statements_per_call else 0


class VectorizationSummary:
    """What GCC's vectorizers did to a clone."""

    def __init__(self, fields: list[str]) -> None:
        # Vector loads and stores outside innermost loops gain too little to count.
        self.has_vector_work = any(map(int, fields[:3]))
        # The source statements executed per call that now have a vector form.
        self.statements_per_call = float(fields[4])
        # All statements executed per call in the loops that now access memory only by vectors.
        self.loop_statements_per_call = float(fields[5])
        # The size of the whole clone.
        self.statements = int(fields[6])


class RtlSummary:
    """What GCC's RTL passes did to a clone."""

    def __init__(self, fields: list[str], body: str) -> None:
        # Aligned vector accesses outside the clone's stack frame and the constant pool.
        self.external_aligned_access_count = int(fields[0])
        # Whether the clone pushes arguments and also has a call with an exception handler.
        self.pushes_and_throws = bool(fields[1])
        self.passes = set(body.split("\t"))
