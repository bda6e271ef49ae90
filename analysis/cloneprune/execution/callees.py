"""Assigns a stub to each callee, and decides which of its arguments are compared."""

from cloneprune.execution import addresses
from cloneprune.execution.addresses import CannotRun
from cloneprune.execution.assembly import CallSite
from cloneprune.execution.library import list_library_functions
from cloneprune.execution.shapes import Callee, ShapeAnalysis, get_size
from cloneprune.execution.subject import Subject
from cloneprune.formats.executable import SymbolInfo
from cloneprune.interpreter.values import is_float
from cloneprune.ir.types import FLOAT, INTEGER, POINTER, Type

RETURN_ADDRESS, LIBRARY_FUNCTION, STUB, PURE_STUB, UNKNOWN_CALLEE = range(5)
_FLOAT_ARGUMENT_COUNT = 8
# GCC may rely on these returning their first argument.
_UNMODELLED_PREFIXES = ("__str", "__stp", "strcpy", "strncpy", "strcat", "strncat", "stpcpy")

# A location, a size in bytes, and whether the value is a float.
type Scalar = tuple[int, int, bool]


class Stub:
    def __init__(self, name: str, kind: int, callee: Callee | None = None) -> None:
        self.name, self.kind, self.callee = name, kind, callee
        self.library_index = 0
        self.arguments: list[Scalar] = []


class StubTable:
    """A callee's clone shares the stub of its original."""

    def __init__(
        self,
        subject: Subject,
        shapes: ShapeAnalysis,
        symbols: dict[str, SymbolInfo],
        call_sites: list[CallSite],
    ) -> None:
        self._architecture, self.get_original_symbol = (
            subject.architecture,
            subject.get_original_symbol,
        )
        self.stubs = [Stub("no call", RETURN_ADDRESS)]
        self.index_by_symbol: dict[str, int] = {}
        self.index_by_callee: dict[Callee, int] = {}
        direct = {
            self.get_original_symbol(key): callee
            for key, callee in shapes.callees.items()
            if isinstance(key, str)
        }
        library = list(list_library_functions(self._architecture.name))
        for symbol, info in symbols.items():
            if not info.kind.endswith("function"):
                continue
            if (name := self.get_original_symbol(symbol)) not in self.index_by_symbol:
                self.index_by_symbol[name] = len(self.stubs)
                if info.kind == "function" and name in library:
                    self.stubs.append(Stub(name, LIBRARY_FUNCTION))
                    self.stubs[-1].library_index = library.index(name)
                elif name in direct and not name.startswith(_UNMODELLED_PREFIXES):
                    self._add_stub(name, direct[name], call_sites)
                else:
                    self.stubs.append(Stub(name, UNKNOWN_CALLEE))
            self.index_by_symbol[symbol] = self.index_by_symbol[name]
        for key, callee in shapes.callees.items():
            if not isinstance(key, str):
                self._add_stub(callee.name, callee, call_sites)
        if len(self.stubs) > addresses.MAX_CALLEES:
            raise CannotRun("it has too many callees")

    def _add_stub(self, name: str, callee: Callee, call_sites: list[CallSite]) -> None:
        self.index_by_callee[callee] = len(self.stubs)
        self.stubs.append(stub := Stub(name, PURE_STUB if callee.is_pure else STUB, callee))
        registers, stub.arguments = self._assign_arguments(callee)
        sites = [site for site in call_sites if self.get_original_symbol(site.operand) == name]
        # The callee may have another calling convention.
        if not any(site.used_registers >= registers for site in sites or call_sites):
            stub.arguments = []

    def _assign_arguments(self, callee: Callee) -> tuple[set[str], list[Scalar]]:
        """Returns the registers and the locations of the leading scalar arguments."""
        architecture, used, arguments = self._architecture, set[str](), list[Scalar]()
        integers = iter(architecture.integer_arguments)
        floats = (f"{architecture.vector_prefix}{index}" for index in range(_FLOAT_ARGUMENT_COUNT))
        stack_location = addresses.STACK_ARGUMENTS
        # The address of an aggregate result may be a hidden first argument.
        has_hidden_argument = callee.result_type.text.startswith(("<", "[", "v", "c."))
        if has_hidden_argument and callee.result_type.text != "void":
            return used, arguments
        for argument in callee.argument_types[: addresses.MAX_ARGUMENTS]:
            if not _is_scalar(argument):
                break
            if register := next(floats if argument.kind == FLOAT else integers, None):
                used.add(register)
                location = architecture.locations[register]
            else:
                location, stack_location = stack_location, stack_location + 8
            arguments.append((location, get_size(argument), argument.kind == FLOAT))
        return used, arguments


def _is_scalar(value_type: Type) -> bool:
    return is_float(value_type) or (
        value_type.kind in (INTEGER, POINTER) and value_type.count <= 64
    )
