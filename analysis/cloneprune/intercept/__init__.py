"""Adds the plugin to every GCC that a build command starts, without changing the build's flags.

The command runs with `preload.c` in LD_PRELOAD. When one of GCC's compilers proper starts (cc1,
cc1plus, f951 or lto1), that library sends its command line to `server.py`, which replies with the
plugin's flags. The driver and the build system never see them. `exec.c`, in the same library,
restores the environment where the build clears it.

A wrapper in COMPILER_PATH would miss every relocated GCC, whose driver searches its own directory
first. A wrapper in PATH would miss absolute paths, and build systems would store its location.
"""
