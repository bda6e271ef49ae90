"""A record: the data that the plugin collected for one translation unit.

Function bodies are parsed lazily, because most verdicts do not need them.
"""

from cloneprune import ir
from cloneprune.errors import FormatError
from cloneprune.formats import syntax
from cloneprune.formats.machine import MachineCode
from cloneprune.formats.syntax import Section, split_rows, unescape_field
from cloneprune.ir.text import count_blocks_and_statements
lazy from cloneprune.ir.operands import Operand, parse_operand


def normalize_feature(name: str) -> str:
    """Normalize `name`, so that GCC's "SSE4_2" and the user's "sse4.2" are equal."""
    return name.lower().replace(".", "_")


class Target:
    """The instruction set that a function is compiled for."""

    def __init__(self, assembler_architecture: str, features: str, disabled_features: str) -> None:
        self.assembler_architecture = assembler_architecture
        self.features = frozenset(normalize_feature(features).split())
        self.disabled_features = frozenset(normalize_feature(disabled_features).split())
        self.has_fma = not self.features.isdisjoint(("fma", "fma4", "avx512f", "fp"))


class CompiledFunction:
    """A compiled function: a version, a copy of one, or a function recorded by name."""

    def __init__(self, fields: list[str], targets: dict[str, Target], parts: list[str]) -> None:
        symbol, name, self.location, target, size, self.unknown, callees, order = fields
        self.symbol, self.source_name = unescape_field(symbol), unescape_field(name)
        self.target = targets[target]
        self.bytes = int(size)
        self.machine_callees = list(map(unescape_field, callees.split()))
        self.gimple_text, callee_rows, self._notes, instructions, layout = parts
        self.callees = list(map(unescape_field, split_rows(callee_rows)))
        self.machine = MachineCode(instructions, layout)
        self._local_order = order
        self._body: ir.Function | None = None

    @property
    def body(self) -> ir.Function:
        if self._body is None:
            self._body = ir.Function(self.gimple_text, self.callees, self._notes, self._local_order)
        return self._body

    def count_blocks_and_statements(self) -> tuple[int, int]:
        return count_blocks_and_statements(self.gimple_text)


class CompileSettings:
    """The compiler settings that must match for two versions to be equivalent."""

    def __init__(self, options: str = "", assumptions: str = "", math: str = "") -> None:
        # A digest of all options except the instruction set and tuning.
        self.options = options
        # A digest of GCC's assumptions about the function's values; only for explicit versions.
        self.assumptions = assumptions
        self.is_fast_math = math == "fast-math"


class FunctionVersion:
    """A version of a multiversioned function. The dispatcher tests higher `rank` values first."""

    def __init__(self, row: str) -> None:
        self.symbol, self.target, rank, hazards = map(unescape_field, row.split("\t"))
        # Properties that can prevent the removal of this version.
        self.hazards = set(hazards.split())
        self.rank = int(rank)


class VersionSet:
    """A multiversioned function; `versions[0]` is the default version."""

    def __init__(self, fields: list[str], body: str) -> None:
        self.symbol, self.source_name, self.location, self.kind, *rest = map(unescape_field, fields)
        self.dispatcher, self.fingerprint = rest
        self.versions = [FunctionVersion(row) for row in split_rows(body)]


class Record:
    def __init__(self, document: str) -> None:
        self.stage = self.source = self.architecture = self.compiler = ""
        self.options: dict[str, list[str]] = {}
        self.version_sets: list[VersionSet] = []
        self.functions: dict[str, CompiledFunction] = {}
        self.settings: dict[str, CompileSettings] = {}
        self.aliases: dict[str, str] = {}
        self._constants: dict[str, str] = {}
        self.targets: dict[str, Target] = {}
        # The largest count in the program's profile, if there is one.
        self.max_profile_count = 0
        self._files: list[str] = []
        self._unparsed_sections: dict[str, list[Section]] = {}
        self.add_document(document)

    def add_document(self, document: str) -> None:
        """Add `document` to the record, which arrives in several parts in automatic mode."""
        try:
            self._parse_document(document)
        except syntax.PARSE_ERRORS as error:
            raise FormatError("the record is damaged") from error

    def _parse_document(self, document: str) -> None:
        sections = iter(syntax.parse_sections(document, "record"))
        for (name, *fields), body in sections:
            if name == "function":
                parts = [next(sections)[1] for _ in range(5)]
                function = CompiledFunction(fields, self.targets, parts)
                self.functions[function.symbol] = function
            elif name == "family":
                self.version_sets.append(VersionSet(fields, body))
            elif name == "settings":
                symbol, options, assumptions, math = fields
                self.settings[unescape_field(symbol)] = CompileSettings(options, assumptions, math)
            elif name == "target":
                _, architecture, features, refused = fields
                self.targets[fields[0]] = Target(architecture, features, refused)
            elif name == "alias":
                self.aliases[unescape_field(fields[0])] = unescape_field(fields[1])
            elif name == "constant":
                self._constants["@" + fields[0]] = fields[1]
            elif name == "profile":
                self.max_profile_count = int(fields[0])
            elif name == "files":
                self._files += split_rows(body)
            elif name == "unit":
                self._parse_unit(fields, body)
            else:
                self._unparsed_sections.setdefault(name, []).append((fields, body))

    def _parse_unit(self, fields: list[str], body: str) -> None:
        self.stage, source, self.architecture, self.compiler = fields
        self.source = unescape_field(source)
        for row in split_rows(body):
            name, value = row.split("\t")
            self.options.setdefault(name, []).append(unescape_field(value))

    def get_sections(self, name: str) -> list[Section]:
        """Return the sections called `name` that other modules parse, without the name field."""
        return self._unparsed_sections.get(name, [])

    def pop_sections(self, name: str) -> list[Section]:
        """Remove and return the sections that `get_sections(name)` would return."""
        return self._unparsed_sections.pop(name, [])

    def get_function(self, symbol: str) -> CompiledFunction | None:
        """Return the function that `symbol` names or is an alias of, if it was recorded."""
        return self.functions.get(self.aliases.get(symbol, symbol))

    def parse_constants(self) -> dict[Operand, str]:
        """Map each read-only global to a digest of its contents."""
        return {parse_operand(decl): digest for decl, digest in self._constants.items()}

    def get_files(self) -> list[str]:
        """Return the paths of the source files that locations refer to."""
        return list(map(unescape_field, self._files))

    def decode_location(self, location: str) -> tuple[str, int]:
        """Decode `location` into (file, line), or ("", 0) if GCC has no location."""
        if location == "-":
            return "", 0
        file, line, _ = location.split(":")
        return unescape_field(self._files[int(file)]), int(line)
