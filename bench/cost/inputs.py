"""The source files that the cost benchmark compiles."""

import re
from dataclasses import dataclass
from pathlib import Path

from bench.cost import generate
from ci import corpus
from ci.corpus import TranslationUnit

_PROJECTS = {
    "zlib": (corpus.list_zlib_units, "adler32_z"),
    "lua": (corpus.list_lua_units, "luaS_hash"),
}
_GENERATORS = {
    "functions": (generate.generate_functions, ".c"),
    "blocks": (generate.generate_blocks, ".c"),
    "loops": (generate.generate_loops, ".c"),
    "templates": (generate.generate_templates, ".cc"),
}
_GENERATED = re.compile(rf"({'|'.join(_GENERATORS)})-([1-9]\d*)(-cloned)?")

FIXED = (
    *("tiny", "tiny-cloned", "zlib", "zlib-cloned", "lua", "lua-cloned"),
    *("sqlite", "sqlite-one-clone"),
)
GENERATED = tuple(
    f"{kind}-{size}{cloned}"
    for kind, base_size in (("functions", 100), ("blocks", 500), ("loops", 20), ("templates", 4))
    for cloned in ("", "-cloned")
    for size in (base_size, 10 * base_size)
)


@dataclass(frozen=True)
class CompileInput:
    units: list[TranslationUnit]
    # The cloned function to pass to `explain` and `graph`, or None if the input has no clones.
    function: str | None = None


def is_valid_input(name: str) -> bool:
    return name in FIXED or _GENERATED.fullmatch(name) is not None


def get_tenth_size_input(name: str) -> str | None:
    """Return the name of the generated input with a tenth of the size of input `name`, or None."""
    match = _GENERATED.fullmatch(name)
    return f"{match[1]}-{match[2][:-1]}{match[3] or ''}" if match and match[2][-1] == "0" else None


def create_input(name: str, cc: str, target: str, directory: Path) -> CompileInput:
    """Write the sources of input `name` to `directory`, with `target_clones` for `target`."""
    attribute = f'__attribute__((target_clones("default", "{target}")))' if "clone" in name else ""

    def write_source(suffix: str, text: str) -> CompileInput:
        file = directory / f"{name}{suffix}"
        file.write_text(text)
        return CompileInput([TranslationUnit(file)], "work" if attribute else None)

    if generated := _GENERATED.fullmatch(name):
        generator, suffix = _GENERATORS[generated[1]]
        return write_source(suffix, generator(int(generated[2]), attribute))
    if name.startswith("tiny"):
        return write_source(".c", generate.generate_functions(1, attribute))
    if name == "sqlite":
        return CompileInput([corpus.build_sqlite_unit()])
    if name == "sqlite-one-clone":
        include = f'#include "{corpus.build_sqlite_unit().source}"\n'
        return write_source(".c", include + generate.generate_functions(1, attribute))

    list_units, function = _PROJECTS[name.removesuffix("-cloned")]
    if name in _PROJECTS:
        return CompileInput(list_units())
    cloned = [
        corpus.clone_all_functions(cc, unit, [target], directory / unit.source.name)
        for unit in list_units()
    ]
    return CompileInput(cloned, function)
