"""Counts the bytes of duplicate function versions in an object, independently of cloneprune."""

import re
from collections import Counter
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from soak.part import Statistics

_FUNCTION = re.compile(r"^\t\.type\t(\S+), [@%]function\n(.*?)^\t\.size\t\1,", re.M | re.S)
_ALIAS = re.compile(r"^\t\.set\t(\S+),(\S+)", re.M)
_IGNORED = re.compile(
    r"^(\t\.(p2align|align|cfi_|section|text|arch|type)|\.LF|\.LCOLD|\.LHOT).*\n", re.M
)
_LABEL = re.compile(r"\.L\d+")
_VERSION = re.compile(r"\b[A-Za-z_]\w*(?:\.\w+)+")


def count_duplicate_bytes(assembly: Path, binary: Path) -> Statistics:
    """Count duplicates: versions with equal assembly text whose callees are duplicates too.

    Versions with equal text but different callees are counted separately, because a resolver cannot
    merge them.
    """
    text = assembly.read_text()
    aliases = dict(_ALIAS.findall(text))
    bodies = {name: _normalize_assembly(body) for name, body in _FUNCTION.findall(text)}
    callees = {
        name: [aliases.get(callee, callee) for callee in _VERSION.findall(body)]
        for name, body in bodies.items()
    }
    text_classes = _assign_class_ids(
        {
            name: (_get_base_name(name), _VERSION.sub(lambda match: _get_base_name(match[0]), body))
            for name, body in bodies.items()
        }
    )
    partition: dict[str, int] = {}
    refined_partition = text_classes
    while len(set(refined_partition.values())) > len(set(partition.values())):
        partition = refined_partition
        refined_partition = _assign_class_ids(
            {
                name: (partition[name], *(partition.get(callee, "") for callee in callees[name]))
                for name in partition
            }
        )
    sizes = _read_symbol_sizes(binary)
    duplicate_bytes, equal_text_bytes = (
        _sum_duplicate_sizes(classes, sizes) for classes in (partition, text_classes)
    )
    return Counter(
        {
            "bytes kept": sum(sizes[name] for name in bodies),
            "bytes repeating a sibling": duplicate_bytes,
            "bytes alike but for their callees": equal_text_bytes - duplicate_bytes,
        }
    )


def _normalize_assembly(body: str) -> str:
    labels: dict[str, str] = {}
    return _LABEL.sub(
        lambda match: labels.setdefault(match[0], f"L{len(labels)}"), _IGNORED.sub("", body)
    )


def _get_base_name(symbol: str) -> str:
    return symbol.partition(".")[0]


def _assign_class_ids(keys: dict[str, tuple[object, ...]]) -> dict[str, int]:
    class_ids: dict[object, int] = {}
    return {name: class_ids.setdefault(key, len(class_ids)) for name, key in keys.items()}


def _sum_duplicate_sizes(classes: dict[str, int], sizes: dict[str, int]) -> int:
    size_by_class = {class_id: sizes[name] for name, class_id in classes.items()}
    return sum(sizes[name] for name in classes) - sum(size_by_class.values())


def _read_symbol_sizes(binary: Path) -> dict[str, int]:
    with binary.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        return {symbol.name: symbol["st_size"] for symbol in table.iter_symbols()}
