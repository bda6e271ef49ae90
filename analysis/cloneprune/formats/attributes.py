"""The source locations of target_clones attributes, from a record's `attributes` section."""

from cloneprune.formats.record import Record
from cloneprune.formats.syntax import split_rows, unescape_field

ATTRIBUTES = "attributes"


class SourceLocation:
    def __init__(self, file: str, line: str, real_path: str) -> None:
        # `file` is spelled as on the command line; a -D option is line 0 of "<command-line>".
        self.file, self.line, self.real_path = file, int(line), real_path


class AttributeUse:
    """A declaration with the attribute. A function may have any number of recorded uses."""

    def __init__(self, row: str) -> None:
        # `symbol` and `name` are empty if a macro expansion matches no declaration.
        self.symbol, self.name, status, *rest = map(unescape_field, row.split("\t"))
        file, line, real_path, self.macro, source_file, source_line, source_path = rest
        self.is_defined = {"defined": True, "declared": False}[status]
        self.declaration = SourceLocation(file, line, real_path)
        # The line to edit: the macro's definition, or the declaration if `macro` is empty.
        self.source = SourceLocation(source_file, source_line, source_path)


def parse_attribute_uses(body: str) -> list[AttributeUse]:
    return [AttributeUse(row) for row in split_rows(body)]


def collect_macro_uses(record: Record) -> dict[str, AttributeUse]:
    """Map each multiversioned function's symbol to its attribute use, if that is in a macro."""
    bodies = [body for _, body in record.get_sections(ATTRIBUTES)]
    uses = [use for body in bodies for use in parse_attribute_uses(body)]
    return {use.symbol: use for use in uses if use.macro and use.is_defined}
