"""Generates the C++ header that lists the plugin's arguments."""

from cloneprune.options import DEFAULT_TIMEOUT_SECONDS, DUMP, OPTIONS


def generate_options_header() -> str:
    rows = "".join(
        # As a plugin argument, the dump may also be given a file name.
        f'{{Option::{identifier}, "{option.name}", {not option.value:d}, '
        f"{bool(option.value) or option is DUMP:d}, {option.is_policy:d}}},\n"
        for identifier, option in OPTIONS.items()
    )
    return f"""\
#pragma once
namespace cloneprune {{
enum class Option {{{", ".join(OPTIONS)}}};
struct KnownOption {{ Option option; const char *name; bool may_be_bare, takes_value, is_policy; }};
constexpr KnownOption known_options[] = {{
{rows}}};
constexpr char default_timeout[] = "{DEFAULT_TIMEOUT_SECONDS}";
}}
"""
