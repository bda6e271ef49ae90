"""Reads the targets of a binary's automatic clones from its ELF notes, which survive stripping."""

from cloneprune.auto.targets import CloneTarget, list_named_targets, parse_targets
from cloneprune.binary.symbols import SymbolTable
from cloneprune.errors import FormatError, UsageError
from cloneprune.formats.syntax import decode_text

PROBE_PREFIX = "__cloneprune"


def read_clone_targets(table: SymbolTable) -> list[CloneTarget]:
    """Return the union of the targets in the notes, of which each linked object has one."""
    names = [decode_text(note).rstrip("\0") for note in table.read_notes("cloneprune")]
    names += _read_legacy_targets(table)
    try:
        return parse_targets(",".join(sorted(set(names))), table.architecture) if names else []
    except UsageError as error:
        raise FormatError(f"its note is damaged or from a newer cloneprune: {error}") from error


def _read_legacy_targets(table: SymbolTable) -> list[str]:
    """Infer targets from probe symbols: the first release wrote one per target and no note."""
    probes = {f.name for f in table.functions if f.name.startswith(f"{PROBE_PREFIX}1_")}
    targets = list_named_targets(table.architecture) if probes else []
    return [t.name for t in targets if f"{PROBE_PREFIX}1_{t.suffix}_init" in probes]
