"""Formats symbols, numbers and source locations for display."""

import ctypes
import difflib
import functools
import re
from collections.abc import Callable, Iterable

from cloneprune.formats.obstacle import LoopObstacle
from cloneprune.formats.syntax import decode_text, encode_text


@functools.cache
def _load_demangler() -> Callable[..., int | None] | None:
    """Load __cxa_demangle from libstdc++; unlike c++filt's stdin, it accepts non-ASCII names."""
    try:
        demangler = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    except OSError:
        return None
    demangler.restype = ctypes.c_void_p
    return demangler


@functools.cache
def demangle(symbol: str) -> str:
    """Convert `_Z1fi.avx2` to `f(int).avx2`; return an unmangled `symbol` unchanged."""
    mangled, dot, suffix = symbol.partition(".")
    demangler = _load_demangler() if symbol.startswith("_Z") else None
    if not demangler or not (buffer := demangler(encode_text(mangled), None, None, None)):
        return symbol
    name = decode_text(ctypes.string_at(buffer))
    ctypes.CDLL(None).free(ctypes.c_void_p(buffer))
    return name + dot + suffix


def demangle_text(text: str) -> str:
    return re.sub(r"\b_Z[\w$]+", lambda match: demangle(match[0]), text) if "_Z" in text else text


def strip_bracket_suffix(name: str, opening: str, closing: str) -> str:
    """Remove the trailing parameter list or template argument list of `name`, if it has one."""
    depth = 0
    for index in reversed(range(len(name))) if name.endswith(closing) else ():
        depth += (name[index] == closing) - (name[index] == opening)
        if not depth:
            return name[:index]
    return name


def escape_text(text: str) -> str:
    """Escape the control characters and undecodable bytes in `text`, for output to a terminal."""
    if text.isprintable():
        return text
    return "".join([char if char.isprintable() else _escape_character(char) for char in text])


def _escape_character(char: str) -> str:
    if "\udc80" <= char <= "\udcff":
        return f"\\x{ord(char) - 0xDC00:02x}"
    return ascii(char)[1:-1]


def suggest_names(name: str, candidates: Iterable[str]) -> str:
    """Return an error message suffix with the `candidates` similar to `name`, or "" if none is."""
    names = sorted(set(candidates))
    matches = difflib.get_close_matches(name, names) or [n for n in names if name in n][:3]
    return f"; did you mean {' or '.join(map(escape_text, matches))}?" if matches else ""


def format_count(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def join_names(names: list[str], limit: int) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if names[limit:] else "")


def format_percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{round(fraction * 100)}%"


def format_size(count: int) -> str:
    """Format `count`, with "-" for 0, which is the size of code that was not measured."""
    return f"{count:,}" if count else "-"


def format_frequency(frequency: float) -> str:
    return f"{frequency:,.0f}x" if frequency >= 100 else f"{frequency:.3g}x"


def format_obstacle(obstacle: LoopObstacle) -> str:
    text = demangle_text(str(obstacle))
    return f"{text[0].upper()}{text[1:]} ({format_percent(obstacle.work_fraction)} of the work)."


def format_location(file: str, line: int) -> str:
    return f"{file}:{line}" if file else ""
