"""A program that BOLT has rewritten still starts, and still runs its clones."""

import pytest

from dispatch_tracing import (
    assert_dispatches,
    generate_traced_function,
    generate_tracing_main,
    get_keep_all_flags,
)
from harness import X86_TOOLCHAINS, parametrize_toolchains, run_command

pytestmark = pytest.mark.every_compiler


@parametrize_toolchains(X86_TOOLCHAINS)
@pytest.mark.parametrize(
    "options", [["-no-pie"], ["-pie", "-fcf-protection"]], ids=["fixed", "pie"]
)
def test_rewritten_program_runs_its_clones(project, options):
    sources = [
        project.write_file(f"{name}.c", generate_traced_function(name)) for name in ("one", "two")
    ]
    project.run_compiler("-O2", "-fPIE", *options, "-c", *sources, *get_keep_all_flags(project))
    main = project.write_file("main.c", generate_tracing_main("one", "two"))
    project.run_compiler(
        "-O2", "-fPIE", *options, "one.o", "two.o", main, "-Wl,--emit-relocs", "-o", "input"
    )
    run_command(
        "llvm-bolt-16", "input", "-o", "program", "-reorder-blocks=reverse", cwd=project.directory
    )
    before, after = (project.read_symbols(name) for name in ("input", "program"))
    for name in ("one" + project.wide_suffix, "__cloneprune3_probe", "__cloneprune3_get_flags"):
        assert before[name]["st_value"] != after[name]["st_value"]
    assert_dispatches(project, 2)
