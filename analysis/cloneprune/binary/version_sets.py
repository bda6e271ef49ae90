"""Groups a binary's functions into version sets by GCC's suffixes: `f.default`, `f.avx2.cold`."""

import re
from dataclasses import dataclass, field

from cloneprune.auto.targets import CloneTarget
from cloneprune.binary.symbols import Symbol, SymbolTable

# Prefixes of the feature names that GCC can dispatch on. A suffix joins several with "_".
_X86_FEATURES = (
    "3dnow abm adx aes amx apx avx bmi cldemote clflushopt clwb clzero cmov cmpccxadd crc32 cx16 "
    "enqcmd f16c fma fsgsbase fxsr gfni hle hreset kl lwp lzcnt mmx movbe movdir movrs mwait "
    "pclmul pconfig pku popcnt prefetch prfchw ptwrite raoint rdpid rdrnd rdseed rtm sahf "
    "serialize sgx sha shstk sm3 sm4 sse ssse3 tbm tsxldtrk uintr usermsr vaes vpclmulqdq waitpkg "
    "wbnoinvd widekl xop xsave"
)
_X86_SUFFIX = rf"(?:\w+_)?(?:arch_|{_X86_FEATURES.replace(' ', '|')})\w*(?:\.\d\w*)*"
# Suffixes of the partitions and specialized copies that GCC derives from a version.
_PART = r"(?P<part>(?:\.(?:cold|part|isra|constprop|lto_priv|localalias)(?:\.\d+)?)*)"
_VERSION = re.compile(rf"(?P<base>.+?)\.(?P<suffix>default|resolver|_M\w+|{_X86_SUFFIX}){_PART}")
# The suffix that LTO adds to a local symbol that another partition references.
_PROMOTION = re.compile(r"\.lto_priv\.\d+")


@dataclass
class BinaryVersion:
    suffix: str
    symbol: Symbol
    # The size, including the cold partition and specialized copies.
    bytes: int
    # The suffix of an earlier version with identical code.
    same_as: str | None = None
    # Whether the symbol has another version's address, and therefore adds no bytes.
    is_alias: bool = False


@dataclass
class BinaryVersionSet:
    symbol: str
    # The archive member or source file that defines the function; "" if unknown.
    origin: str
    # The default version, followed by the variants.
    versions: list[BinaryVersion] = field(default_factory=list)
    resolver: BinaryVersion | None = None
    has_entry_test: bool = False


def find_version_sets(
    table: SymbolTable, automatic_targets: list[CloneTarget]
) -> list[BinaryVersionSet]:
    groups = _group_versions(table)
    bases = {base for _, base, _ in groups}
    originals: dict[tuple[int, str], Symbol] = {}
    cold_bytes: dict[tuple[int, str], int] = {}
    for symbol in table.functions if groups else ():
        name = _PROMOTION.sub("", symbol.name)
        if name in bases and not symbol.is_ifunc:
            originals[symbol.scope, name] = symbol
        elif name.endswith(".cold"):
            cold_bytes[symbol.scope, name.removesuffix(".cold")] = symbol.size
    automatic = {target.suffix for target in automatic_targets}
    version_sets = []
    for (scope, base, copy), versions in groups.items():
        # Versions can be local symbols while their resolver or original function is global.
        resolver = versions.get("resolver") or groups.get((0, base, 0), {}).get("resolver")
        default = versions.get("default")
        if original := not default and (originals.get((scope, base)) or originals.get((0, base))):
            size = original.size + cold_bytes.get((scope, base), 0)
            default = BinaryVersion("default", original, size)
        variants = [versions[s] for s in sorted(versions.keys() - {"default", "resolver"})]
        if default and variants:
            has_entry_test = bool(original and not resolver and automatic & versions.keys())
            origin = table.files.get(scope, "") + (f" (copy {copy + 1})" if copy else "")
            version_sets.append(
                BinaryVersionSet(base, origin, [default, *variants], resolver, has_entry_test)
            )
    return version_sets


def _group_versions(table: SymbolTable) -> dict[tuple[int, str, int], dict[str, BinaryVersion]]:
    """Group versions by (scope, name, index); index separates names whose scope a linker lost."""
    groups: dict[tuple[int, str, int], dict[str, BinaryVersion]] = {}
    parts = []
    for symbol in table.functions:
        if "." not in symbol.name or symbol.is_ifunc:
            continue
        if not (match := _VERSION.fullmatch(_PROMOTION.sub("", symbol.name))):
            continue
        if match["part"]:
            parts.append((match["base"], match["suffix"], symbol))
            continue
        copy = 0
        while match["suffix"] in groups.setdefault((symbol.scope, match["base"], copy), {}):
            copy += 1
        version = BinaryVersion(match["suffix"], symbol, symbol.size)
        groups[symbol.scope, match["base"], copy][version.suffix] = version
    for base, suffix, symbol in parts:
        owners = (groups.get((scope, base, 0), {}) for scope in (symbol.scope, 0))
        owner = next((group[suffix] for group in owners if suffix in group), None)
        if owner and symbol.address != owner.symbol.address:
            owner.bytes += symbol.size
    return groups
