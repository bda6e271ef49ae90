"""The syntax shared by records and replies (docs/formats.md): sections of tab-separated rows."""

from cloneprune.errors import FormatError

FORMAT_VERSION = "2"
READABLE_VERSIONS = ("1", FORMAT_VERSION)
END = "== end\n"
# The exceptions that parsing or traversing a corrupt document can raise.
PARSE_ERRORS = (ValueError, LookupError, StopIteration, ArithmeticError)

# A section's heading fields, its name first, and the rows below it as one string.
type Section = tuple[list[str], str]

_ESCAPES = {code: f"%{code:02X}" for code in (*range(33), *b"%#|\x7f")}


def decode_text(data: bytes) -> str:
    """Decode UTF-8 losslessly, because symbols and paths may contain arbitrary bytes."""
    return data.decode("utf-8", "surrogateescape")


def encode_text(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def escape_field(text: str) -> str:
    return text.translate(_ESCAPES)


def unescape_field(field: str) -> str:
    if "%" not in field:
        return field
    first, *rest = field.split("%")
    return first + "".join([chr(int(piece[:2], 16)) + piece[2:] for piece in rest])


def split_rows(body: str) -> list[str]:
    return body.split("\n") if body else []


def parse_sections(document: str, kind: str) -> list[Section]:
    """Split a whole record or reply, checking its first and last lines."""
    first, *pieces = document.split("\n== ")
    if first not in [f"cloneprune\t{kind}\t{version}" for version in READABLE_VERSIONS]:
        name, _, version = first.partition("\n")[0].rpartition("\t")
        if name == f"cloneprune\t{kind}" and version.isdigit():
            raise FormatError(
                f"{kind} format {version} is newer than the format {FORMAT_VERSION} that this "
                "cloneprune reads; upgrade cloneprune"
            )
        raise FormatError(f"not a cloneprune {kind}")
    if not pieces or pieces.pop() != "end\n":
        raise FormatError(f"the {kind} is truncated")
    sections = []
    for piece in pieces:
        heading, _, body = piece.partition("\n")
        sections.append((heading.split("\t"), body))
    return sections


def serialize_sections(kind: str, sections: dict[str, list[str]]) -> str:
    lines = [f"cloneprune\t{kind}\t{FORMAT_VERSION}"]
    for name, rows in sections.items():
        lines += [f"== {name}", *rows]
    return "\n".join([*lines, END])
