"""A corpus of real C code, and a rewriter that adds `target_clones` to every function."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ci import debian
from ci.cache import CACHE, populate_once

# Matches a definition in GCC's -aux-info listing. The groups are its line number and name.
_AUX_INFO_DEFINITION = re.compile(r"^/\* .*:(\d+):[NO]F \*/ [^(]*?(\w+) \((?!\*)", re.MULTILINE)
# Matches a parameter list (nesting depth up to 3) followed by a body or K&R declarations.
_PARAMETERS_AND_BODY = r"\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\s*(?!__a)[{\w]"


@dataclass(frozen=True)
class TranslationUnit:
    """A translation unit: a source file and its required compiler flags."""

    source: Path
    flags: tuple[str, ...] = ()


def list_zlib_units() -> list[TranslationUnit]:
    """Return zlib's library sources. Its test programs are in the adjacent `test` directory."""
    tree = debian.fetch_source("zlib")
    return [
        TranslationUnit(file, ("-DHAVE_UNISTD_H", f"-I{tree}")) for file in sorted(tree.glob("*.c"))
    ]


def list_lua_units() -> list[TranslationUnit]:
    """Return the sources of the Lua interpreter, including `main`. Linking them requires -lm."""

    def write_header(directory: Path) -> None:
        # Debian's packaging generates this header, which its patched luaconf.h includes.
        (directory / "lua5.4-deb-multiarch.h").write_text('#define DEB_HOST_MULTIARCH ""\n')

    # GCC cannot clone a function that has a static table of labels.
    flags = ("-DLUA_USE_JUMPTABLE=0", f"-I{populate_once(CACHE / 'lua-include', write_header)}")
    files = sorted(debian.fetch_source("lua5.4").glob("src/*.c"))
    return [TranslationUnit(file, flags) for file in files if file.name != "luac.c"]


def list_stb_units() -> list[TranslationUnit]:
    """Return six of stb's single-file libraries, with hand-written SIMD disabled."""
    tree = debian.fetch_source("libstb")
    headers = ("image", "image_write", "image_resize", "dxt", "truetype")
    flags = ("-DSTBI_NO_SIMD", "-includestring.h")
    return [
        TranslationUnit(tree / "stb_vorbis.c"),
        *(
            TranslationUnit(tree / f"stb_{n}.h", (f"-DSTB_{n.upper()}_IMPLEMENTATION", *flags))
            for n in headers
        ),
    ]


def build_sqlite_unit() -> TranslationUnit:
    """Build the SQLite amalgamation, unless it is cached, and return it as a unit."""

    def build_amalgamation(directory: Path) -> None:
        if not shutil.which("tclsh"):
            debian.install_packages(["tcl"])
        tree = debian.fetch_source("sqlite3")
        make = ["make", "-f", f"{tree}/Makefile.linux-gcc", f"TOP={tree}", "sqlite3.c"]
        subprocess.run(make, cwd=directory, check=True, capture_output=True)

    return TranslationUnit(populate_once(CACHE / "sqlite", build_amalgamation) / "sqlite3.c")


def clone_all_functions(
    cc: str,
    unit: TranslationUnit,
    targets: Sequence[str],
    output_path: Path,
    extra_attributes: Sequence[str] = (),
) -> TranslationUnit:
    """Preprocess the C file `unit` to `output_path`, with its functions cloned for `targets`.

    `targets` use attribute syntax, such as "arch=x86-64-v3", and `extra_attributes` are added too.
    `main` and inline functions are skipped. Definitions are located with GCC's -aux-info listing,
    so no C parser is needed.
    """
    listing = output_path.with_suffix(".aux")
    preprocess = [
        cc,
        "-O3",
        "-w",
        *unit.flags,
        "-E",
        "-P",
        "-xc",
        str(unit.source),
        "-o",
        str(output_path),
    ]
    subprocess.run(preprocess, check=True)
    dialect = tuple(flag for flag in unit.flags if flag.startswith("-std="))
    list_functions = [
        cc,
        "-w",
        *dialect,
        "-fsyntax-only",
        "-aux-info",
        str(listing),
        str(output_path),
    ]
    subprocess.run(list_functions, check=True)

    # Latin-1 round-trips arbitrary bytes.
    text = output_path.read_text("latin-1")
    offsets = _find_definition_offsets(text, listing.read_text("latin-1"))
    listing.unlink()
    names = ", ".join(f'"{target}"' for target in ("default", *targets))
    segments = (
        text[start:end] for start, end in zip([0, *offsets], [*offsets, len(text)], strict=True)
    )
    attributes = ", ".join([*extra_attributes, f"target_clones({names})"])
    output_path.write_text(f"__attribute__(({attributes})) ".join(segments), "latin-1")
    return TranslationUnit(output_path, dialect)


def _find_definition_offsets(text: str, listing: str) -> list[int]:
    """Return the offset in `text` of the name of each function definition to clone."""
    line_starts = [0, *(newline.end() for newline in re.finditer("\n", text))]
    offsets = set()
    for line, name in _AUX_INFO_DEFINITION.findall(listing):
        definition = re.compile(rf"\b{name}{_PARAMETERS_AND_BODY}")
        match = definition.search(text, line_starts[int(line) - 1])
        if match is None or name == "main":
            continue
        start = max(text.rfind(end, 0, match.start()) for end in ";}") + 1
        if "inline" not in text[start : match.start()]:
            offsets.add(match.start())
    return sorted(offsets)
