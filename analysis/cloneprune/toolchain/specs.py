"""Passes the plugin through libtool, which drops -fplugin from link lines but keeps -specs."""

import os

from cloneprune.toolchain.cache import get_entry_directory, hash_files, make_shell_safe_path


def make_lto_flags(flags: list[str]) -> list[str]:
    """Return a -specs flag that passes `flags` to LTO, unless the link line already has them.

    Return no flag if the cache is not writable; a link that needs the flag then warns.
    """
    plugin = flags[0].removeprefix("-fplugin=")
    escaped = " ".join(flags).replace("%", "%%")
    text = f"*cc1_options:\n+ %{{,lto:%{{!fplugin-arg-cloneprune-stamp=*:{escaped}}}}}\n"
    try:
        path = os.path.join(get_entry_directory(plugin), f"{hash_files([], text)}.specs")
        if not os.path.exists(path):
            with open(temporary := f"{path}.{os.getpid()}", "w") as file:
                file.write(text)
            os.replace(temporary, path)
    except OSError:
        return []
    return [f"-specs={make_shell_safe_path(path, os.path.basename(path))}"]
