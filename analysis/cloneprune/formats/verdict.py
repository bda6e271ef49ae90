"""Verdicts, as the backend makes them and reports store them."""

from cloneprune.formats.syntax import escape_field, unescape_field
lazy from cloneprune.formats.obstacle import LoopObstacle


class SourceFunction:
    """The source function that a verdict is about."""

    def __init__(self, symbol: str, name: str, file: str, line: int, kind: str) -> None:
        self.symbol, self.name, self.file, self.line = symbol, name, file, line
        # "cloned" by target_clones, "written" by hand, or "auto".
        self.kind = kind


class Verdict:
    """The decision for one variant."""

    def __init__(
        self, subject: SourceFunction, symbol: str, target: str, prune: bool, reason: str
    ) -> None:
        self.subject, self.symbol, self.target = subject, symbol, target
        self.prune, self.reason = prune, reason
        # The symbol of the version that this variant was compared with, if any.
        self.compared_with = ""
        # The fraction of the cost of `compared_with` that the variant saves; None if not estimated.
        self.gain: float | None = None
        # GCC's estimate of the code size; 0 for a clone that was never compiled.
        self.bytes = 0
        self.is_in_object = True
        # The sibling whose code this NOPRUNE variant shares, if any. `target` is still required.
        self.shared_with = ""
        # Whether the variant's only new instructions are VEX encodings of existing instructions.
        self.is_vex_reencoding = False
        # Why the loops of an automatic clone are not vectorized, hottest loop first. Reports store
        # these in a section of their own.
        self.obstacles: list[LoopObstacle] = []

    def to_row(self) -> str:
        subject = self.subject
        fields = [
            *(subject.symbol, subject.name, subject.file, str(subject.line), subject.kind),
            *(self.symbol, self.target, self.keyword, self.reason, self.compared_with),
            "" if self.gain is None else f"{self.gain:.4f}",
            *(str(self.bytes), self.shared_with, "recoding" * self.is_vex_reencoding),
            "present" if self.is_in_object else "absent",
        ]
        return "\t".join(map(escape_field, fields))

    @staticmethod
    def from_row(row: str) -> Verdict:
        function, name, file, line, kind, *fields = map(unescape_field, row.split("\t"))
        symbol, target, keyword, reason, *rest = fields
        subject = SourceFunction(function, name, file, int(line), kind)
        verdict = Verdict(subject, symbol, target, keyword == "PRUNE", reason)
        verdict.compared_with, gain, size, *since_format_2, presence = rest
        verdict.shared_with, encoding = since_format_2 or ("", "")
        verdict.is_vex_reencoding = encoding == "recoding"
        verdict.gain = float(gain) if gain else None
        verdict.bytes = int(size)
        verdict.is_in_object = presence == "present"
        return verdict

    @property
    def keyword(self) -> str:
        return "PRUNE" if self.prune else "NOPRUNE"
