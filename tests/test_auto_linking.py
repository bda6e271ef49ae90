"""Objects with automatic clones link and dispatch with any linker and after binutils edits."""

import shutil

import pytest

from dispatch_tracing import (
    KERNEL,
    assert_dispatches,
    detect_clone_execution,
    generate_traced_function,
    generate_tracing_main,
    get_binutils_command,
    get_keep_all_flags,
)
from harness import (
    ALL_TOOLCHAINS,
    ROOT,
    SAMPLE_TOOLCHAINS,
    parametrize_toolchains,
    run_cloneprune,
    run_command,
)

# The AArch64 toolchains have no gold.
LINKERS = {"x86-64": ["bfd", "gold", "lld"], "aarch64": ["bfd", "lld"]}
ONE_TOOLCHAIN_PER_ARCH = ["x86-12", "a64-15"]


def compile_objects(project, *options):
    """Compile the test objects. unused.o is first in each link, so it supplies the CPU probe."""
    project.write_file("unused.c", KERNEL)
    for name in ("one", "two"):
        project.write_file(f"{name}.c", generate_traced_function(name))
    project.run_compiler(
        "-O2", "-fPIC", *options, "-c", "unused.c", "one.c", "two.c", *get_keep_all_flags(project)
    )
    project.run_compiler(
        "-O2", "-c", project.write_file("main.c", generate_tracing_main("one", "two"))
    )


def configure_linker(project, linker):
    if linker == "lld":
        (project.directory / "ld.lld").symlink_to(shutil.which("ld.lld-16"))
    return [f"-fuse-ld={linker}", f"-B{project.directory}"]


@pytest.mark.parametrize(
    ("project", "linker"),
    [
        *(("x86-12", linker) for linker in LINKERS["x86-64"]),
        *(("a64-15", linker) for linker in LINKERS["aarch64"]),
    ],
    indirect=["project"],
)
def test_dispatch_works_with_every_linker_and_output_type(project, linker):
    compile_objects(project, "-ffunction-sections", "-fdata-sections")
    link_options = [*configure_linker(project, linker), "-Wl,--fatal-warnings,--warn-common"]
    gc_option = "-Wl,--gc-sections" + ",--icf=all" * (linker != "bfd")
    objects = ["unused.o", "one.o", "two.o"]
    for options in (["-pie"], ["-no-pie", gc_option], ["-static", gc_option, "-s"]):
        project.run_compiler(*link_options, *options, *objects, "main.o", "-o", "program")
        assert_dispatches(project, 2)
    output = run_cloneprune("inspect", project.directory / "program").stdout
    assert f"Automatic clones for {project.wide_target}\n" in output
    project.run_compiler(
        *link_options, gc_option, "-shared", "-Wl,-z,defs", *objects, "-o", "lib.so"
    )
    assert not [name for name in project.read_symbols("lib.so", ".dynsym") if "cloneprune" in name]
    project.run_compiler(*link_options, "main.o", "./lib.so", "-o", "program")
    assert_dispatches(project, 2)
    project.run_compiler(
        *link_options, gc_option, "unused.o", project.write_file("empty.c", "int main(void) {}")
    )
    project.run_program("a.out")


@parametrize_toolchains(ONE_TOOLCHAIN_PER_ARCH)
@pytest.mark.parametrize(
    ("ld_options", "objcopy_option"),
    [
        ("-r", "--localize-hidden"),
        ("-r -d", "--keep-global-symbol=one"),
        ("-r --force-group-allocation", "--localize-hidden"),
        ("-r --gc-sections -u one", "--strip-unneeded"),
        ("-r -x", "--weaken"),
    ],
)
def test_library_merged_into_one_object_with_its_symbols_edited(
    project, ld_options, objcopy_option
):
    compile_objects(project)
    merge_command = [
        get_binutils_command(project, "ld"),
        *ld_options.split(),
        "unused.o",
        "one.o",
        "-o",
        "library.o",
    ]
    run_command(*merge_command, cwd=project.directory)
    run_command(
        get_binutils_command(project, "objcopy"), objcopy_option, "library.o", cwd=project.directory
    )
    for linker in LINKERS[project.toolchain.arch]:
        link_options = configure_linker(project, linker)
        for objects in (["library.o", "two.o"], ["two.o", "library.o"]):
            project.run_compiler(*link_options, *objects, "main.o", "-o", "program")
            assert detect_clone_execution(project, project.toolchain.new_cpu) == [True, True]


@parametrize_toolchains(ONE_TOOLCHAIN_PER_ARCH)
@pytest.mark.parametrize("release", ["format-1", "format-2"])
def test_objects_of_earlier_releases_link_with_new_ones(project, release):
    compile_objects(project)
    project.run_compiler(
        "-c", ROOT / "tests/stored" / release / f"one-{project.toolchain.arch}.s", "-o", "one.o"
    )
    assert (
        f"clones for {project.wide_target}\n"
        in run_cloneprune("inspect", project.directory / "one.o").stdout
    )
    for objects in (["one.o", "two.o"], ["two.o", "one.o"]):
        project.run_compiler(*objects, "main.o", "-o", "program")
        assert_dispatches(project, 2)
        assert detect_clone_execution(project, project.toolchain.new_cpu, "baseline") == [
            False,
            False,
        ]


@parametrize_toolchains(ONE_TOOLCHAIN_PER_ARCH)
def test_other_constructors_with_the_markers_priority_run_once(project):
    compile_objects(project)
    source = """
    #include <stdlib.h>
    static int call_count;
    static void count_call(void) { call_count++; }
    __attribute__((used, aligned(8), section(".init_array.00006")))
    static void (*constructors[])(void) = {count_call, count_call, count_call};
    __attribute__((constructor)) static void check_count(void) { if (call_count != 3) abort(); }
    """
    project.run_compiler(
        "one.o", project.write_file("other.c", source), "two.o", "main.o", "-o", "program"
    )
    assert_dispatches(project, 2)


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_object_defines_the_plain_builds_global_symbols(project):
    project.write_file("a.c", KERNEL)
    global_symbols = []
    for flags in ([], get_keep_all_flags(project)):
        project.run_compiler("-O2", "-c", "a.c", *flags)
        symbols = project.read_symbols("a.o")
        global_symbols.append(
            [name for name in symbols if symbols[name]["st_info"]["bind"] != "STB_LOCAL"]
        )
    assert "add" + project.wide_suffix in symbols
    assert global_symbols == [["add"], ["add"]]


@parametrize_toolchains(["a64-15"])
def test_clone_out_of_branch_range_is_entered_through_a_veneer(project):
    """A veneer branches indirectly, so under BTI the clone's entry label needs a landing pad."""
    project.write_file("a.c", generate_traced_function("one"))
    options = ["-O2", "-mbranch-protection=standard", "-S", "-o-", "a.c"]
    assembly = project.run_compiler(*options, *get_keep_all_flags(project)).stdout
    label = assembly.partition("\tcbz\tw16, .+8\n\tb\t")[2].split()[0]
    assert assembly.partition(f"\n{label}:\n")[2].startswith("\thint\t34")


NAMES = ["$gain", "gain$", "größe", "a.b", "rax", "byte", "offset", "x16", "lsl", "w0"]


@pytest.mark.parametrize(
    ("project", "syntax"),
    [
        *((name, []) for name in ALL_TOOLCHAINS),
        ("x86-12", ["-masm=intel"]),
        ("x86-16", ["-masm=intel"]),
    ],
    indirect=["project"],
)
def test_any_symbol_name_valid_in_the_plain_build_is_cloned(project, syntax):
    """The functions are called through a table, as direct calls to some do not assemble."""
    asm_names = [name for name in NAMES if "." in name]
    names = [name.replace(".", "_") for name in NAMES]
    if syntax:
        # GCC cannot define or reference these symbols in Intel syntax, with or without the plugin.
        names = [name for name in names if name not in ("rax", "byte", "offset", "$gain")]
    source = "".join(f'char *{n.replace(".", "_")}(void) __asm__("{n}");' for n in asm_names)
    project.write_file(
        "a.c",
        source + "".join(map(generate_traced_function, names)) + generate_tracing_main(*names),
    )
    project.run_compiler("-O2", *syntax, "a.c", "-o", "program", *get_keep_all_flags(project))
    assert_dispatches(project, len(names))


@parametrize_toolchains(ONE_TOOLCHAIN_PER_ARCH)
def test_function_with_a_quoted_symbol_name_is_not_cloned(project):
    source = 'void add(int *restrict, int *, int) __asm__("\\"a b\\"");\n' + KERNEL
    source += KERNEL.replace("add", "multiply").replace("*=", "^=")
    project.run_compiler(
        "-O3", "-c", project.write_file("a.c", source), *get_keep_all_flags(project)
    )
    assert "multiply" + project.wide_suffix in project.read_symbols("a.o")
    assert [name for name in project.read_symbols("a.o") if name.startswith("a b")] == ["a b"]
