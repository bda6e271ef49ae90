"""An original and its clone, with all that the record says about them."""

from cloneprune.execution.addresses import CannotRun
from cloneprune.execution.architecture import Architecture
from cloneprune.formats.executable import find_executable_code
from cloneprune.formats.record import CompiledFunction
from cloneprune.formats.syntax import Section
from cloneprune.ir.snapshots import Snapshot


class Subject:
    """`functions` and `snapshots` have the original's first. `sections` are the "executable" ones."""

    def __init__(
        self,
        architecture: Architecture,
        functions: tuple[CompiledFunction, CompiledFunction],
        sections: list[Section],
        snapshots: list[list[Snapshot]],
    ) -> None:
        original, clone = (find_executable_code(sections, side.symbol) for side in functions)
        if not (original and clone and all(snapshots)):
            raise CannotRun("GCC's loop passes did not run on it")
        self.architecture, self.original, self.clone = architecture, original, clone
        self.original_snapshots, self.clone_snapshots = snapshots
        target = functions[1].target
        # The assembler's directives for the syntax and instruction set.
        self.preamble = architecture.format_preamble(target.assembler_architecture)
        self.uses_scalable_vectors = "sve" in target.features
        has_fixed_length = original.has_fixed_vector_length or clone.has_fixed_vector_length
        if self.uses_scalable_vectors and has_fixed_length:
            raise CannotRun("it assumes one length of SVE vectors")
        # The symbol suffixes of the clones that it may call.
        self.clone_suffixes: list[str] = []
        # The callees that GCC may evaluate or expand inline.
        self.builtins: set[str] = set()
        self.frame_bytes = 0
        self.relaxes_rounding = False
        self._callees = [side.callees for side in functions]

    def get_original_symbol(self, symbol: str) -> str:
        symbol = symbol.removesuffix(".localalias")
        name, _, suffix = symbol.rpartition(".")
        # A tuning build appends the name of a recipe.
        return name if name and suffix.startswith(tuple(self.clone_suffixes)) else symbol

    def has_same_callees(self) -> bool:
        """Whether the final GIMPLE of both functions calls the same functions."""
        original, clone = (set(map(self.get_original_symbol, names)) for names in self._callees)
        return original == clone
