"""A function's "executable" sections: all that is needed to call its machine code."""

from cloneprune.formats.syntax import Section, escape_field, split_rows, unescape_field

SECTION = "executable"

# A register's name or a stack offset, the offset of its part of a value, and that part's size.
type Location = tuple[str, int, int]


def _parse_locations(field: str) -> list[Location]:
    parts = (token.split(":") for token in field.split())
    return [(name, int(offset), int(size)) for name, offset, size in parts]


class ParameterInfo:
    def __init__(self, name: str, passing: str, alias_key: str, locations: str) -> None:
        self.name = unescape_field(name)
        # Whether `locations` hold the address of a copy.
        self.is_indirect = passing == "indirect"
        # Pointers with equal nonzero keys may point into one array.
        self.alias_key = int(alias_key or 0)
        self.locations = _parse_locations(locations)


class SymbolInfo:
    def __init__(self, fields: list[str]) -> None:
        # `kind` is "function", "local-function", "variable", "constant" or "anchor".
        name, self.kind, size, self.block, offset, contents = fields
        self.name = unescape_field(name)
        # If `block` is not empty, the code addresses the symbol by its offset in that section.
        self.offset = int(offset)
        # True for a read-only object whose bytes the plugin could not encode.
        self.has_hidden_contents = contents == "?"
        # For a constant that is an address, a symbol and an addend.
        self.address: tuple[str, int] | None = None
        if contents.startswith("&"):
            symbol, _, addend = contents[1:].rpartition("+")
            self.address, contents = (unescape_field(symbol), int(addend)), "00" * 8
        self.contents = bytes.fromhex(contents.strip("?"))
        self.size = int(size) or len(self.contents)


class ExecutableCode:
    def __init__(self, symbol: str, assembly: str, interface: str) -> None:
        self.symbol = symbol
        # One label, instruction or directive each. A ".call" row describes the call before it.
        self.statements = split_rows(assembly)
        self.parameters: list[ParameterInfo] = []
        self.symbols: dict[str, SymbolInfo] = {}
        for kind, *fields in (row.split("\t") for row in split_rows(interface)):
            if kind == "frame":
                self.stack_alignment = int(fields[0])
                self.has_fixed_vector_length, self.preserved_registers = bool(fields[1]), fields[2]
            elif kind == "parameter":
                self.parameters.append(ParameterInfo(*fields))
            elif kind == "result":
                self.has_indirect_result = bool(fields[0])
                self.result_locations = _parse_locations(fields[1])
                members = (token.split(":") for token in fields[2].split())
                # The offset and size of each scalar in the result, and whether it is a float.
                self.result_members = [(int(a), int(b), kind == "float") for a, b, kind in members]
            else:
                info = SymbolInfo(fields)
                self.symbols[info.name] = info


def find_executable_code(sections: list[Section], symbol: str) -> ExecutableCode | None:
    """Return the code from the last compilation of `symbol`, if `sections` have it."""
    escaped_symbol = escape_field(symbol)
    parts = {part: rows for (owner, part), rows in sections if owner == escaped_symbol}
    return ExecutableCode(symbol, parts["assembly"], parts["interface"]) if parts else None
