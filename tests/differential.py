"""Compares a program built with --auto against its plain build, by running both."""

PRINT_DIGEST = r"""
#include <stdio.h>
static void print_digest(const void *data, unsigned long size) {
    unsigned digest = 0;
    for (const unsigned char *byte = data; size--; byte++) digest = digest * 31 + *byte;
    printf("%08x\n", digest);
}
"""


def assert_same_output(project, sources, *options, plugin_options=("--keep-all",), objects=()):
    """Assert that `sources` print the same with and without the plugin, and return the verdicts."""
    arguments = [*options, *sources, *objects, "-lm"]
    project.run_compiler(*arguments, "-o", "plain")
    verdicts = project.collect_verdicts(
        *arguments, "-o", "cloned", flags=project.get_auto_flags(*plugin_options)
    )
    assert project.run_program("cloned").stdout == project.run_program("plain").stdout
    return verdicts


def compile_driver(project, source):
    """Compile `source` at -O0 without the plugin, and return the object file's name."""
    project.write_file("driver.c", PRINT_DIGEST + source)
    project.run_compiler("-O0", "-w", "-fPIC", "-c", "driver.c")
    return "driver.o"


def get_cloned_functions(project, verdicts):
    return {
        symbol.removesuffix(project.wide_suffix)
        for symbol, (verdict, _) in verdicts.items()
        if verdict == "NOPRUNE"
    }
