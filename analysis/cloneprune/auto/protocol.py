"""The backend's side of the protocol that controls the plugin in automatic mode (docs/formats.md).

The plugin always blocks on the response to its last request. Each method that sends a response
returns when the next request arrives.
"""

from cloneprune.code.instructions import InstructionChecker
from cloneprune.errors import FormatError
from cloneprune.formats.channel import Channel
from cloneprune.formats.estimate import CodeSize
from cloneprune.formats.function_summary import FunctionSummary, RtlSummary, VectorizationSummary
from cloneprune.formats.plan import CloneEntry, Plan, PlanTarget
from cloneprune.formats.record import CompiledFunction, Record
from cloneprune.formats.syntax import Section, serialize_sections, unescape_field
from cloneprune.ir.snapshots import SECTION, Snapshot, find_snapshots


class PluginConnection:
    def __init__(self, record: Record, channel: Channel, assembler: InstructionChecker) -> None:
        self.record, self._channel, self.assembler = record, channel, assembler
        # Messages that the plugin prints at the end of the file.
        self.warnings: list[str] = []
        # Describes the last clone that was compiled to the end.
        self.rtl_summary = RtlSummary(["0", ""], "")
        # The snapshots of the current original and its clones.
        self._snapshot_sections: list[Section] = []
        # By symbol, the first snapshot of each original that a later clone may inline.
        self.callee_snapshots: dict[str, Snapshot] = {}
        # Kept for the whole file, as a plan's build sends an original's before its summary.
        self.executable_sections: list[Section] = []
        # By symbol, in GCC's compile order: callees first, except in recursion.
        self.summaries: dict[str, FunctionSummary] = {}
        # The code size and the stack frame size of each compiled function, by symbol.
        self.code_bytes: dict[str, int] = {}
        self.frame_bytes: dict[str, int] = {}
        self.targets: list[PlanTarget] = []
        self._read_request()

    def read_next_summary(self) -> FunctionSummary | None:
        """If there is a next function, call `skip_function` or `compile_original` for it."""
        if self._request != "survey":
            return None
        summary = FunctionSummary(*self.record.pop_sections("candidate")[0])
        self.summaries[summary.symbol] = summary
        return summary

    def get_code_size(self) -> CodeSize:
        """Returns the size of the originals that have been compiled."""
        size = CodeSize()
        for symbol, summary in self.summaries.items():
            size.add_function(symbol, self.code_bytes.get(symbol, 0), "merged" in summary.traits)
        return size

    def skip_function(self) -> None:
        self._send_response("skip")

    def compile_original(self, summary: FunctionSummary) -> CompiledFunction:
        """Clones of the function can be compiled until `release_function` is called."""
        self._snapshot_sections.clear()
        self._send_response("record")
        return self.record.functions[summary.symbol]

    def get_snapshots(self, symbol: str) -> list[Snapshot]:
        """`symbol` is the current original or one of its clones, whose last compile counts."""
        return find_snapshots(self._snapshot_sections, symbol)

    def release_function(self, deferred_entries: list[CloneEntry] | None = None) -> None:
        """The plugin retains the GIMPLE and the assembly that `deferred_entries` may need."""
        if any(entry.has_entry_test for entry in deferred_entries or ()):
            self._send_response("clone later")
        else:
            self._send_response("hold" if deferred_entries else "release")

    def finish_functions(self) -> None:
        if self._request in ("last", "next"):
            self.release_function()
        if self._request != "end":
            raise FormatError(f"unexpected request {self._request!r} from the plugin")

    def start_clone(self, entry: CloneEntry) -> VectorizationSummary | None:
        """Compiles through the vectorizers. Returns None on a GCC error or a symbol collision."""
        plan = Plan()
        plan.targets, plan.units["this"] = self.targets, [entry]
        self._send_response("clone", plan)
        if self._request == "vectors":
            return VectorizationSummary(self.record.pop_sections("vectors")[0][0])
        return VectorizationSummary(["0"] * 7) if self._request == "clone" else None

    def finish_clone(self, entry: CloneEntry, symbol: str) -> CompiledFunction | None:
        """Runs the remaining passes and sets `entry.fingerprint`. Returns None on a GCC error."""
        if self._request == "vectors":
            self._send_response("continue")
        if self._request != "clone":
            return None
        (entry.fingerprint,) = self.record.pop_sections("fingerprint")[-1][0]
        return self.record.functions[symbol]

    def close_clone(self, is_kept: bool) -> None:
        """Keeps or drops the current clone, unless the plugin has discarded it after an error."""
        if self._request in ("vectors", "clone"):
            self._send_response("keep" if is_kept else "drop")

    def _send_response(self, action: str, plan: Plan | None = None) -> None:
        sections = {"action": [action], **({"plan": plan.to_lines()} if plan else {})}
        self._channel.send_document(serialize_sections("reply", sections))
        self.record.add_document(self._channel.receive_document())
        self._read_request()

    def _read_request(self) -> None:
        (((self._request,), _),) = self.record.pop_sections("ask")
        self._snapshot_sections += self.record.pop_sections(SECTION)
        self.executable_sections += self.record.pop_sections("executable")
        for fields, body in self.record.pop_sections("rtl"):
            self.rtl_summary = RtlSummary(fields, body)
        for (symbol, code_size, frame_size), _ in self.record.pop_sections("size"):
            self.code_bytes[unescape_field(symbol)] = int(code_size)
            self.frame_bytes[unescape_field(symbol)] = int(frame_size)
