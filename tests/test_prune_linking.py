"""Removing clones must leave every multi-file program linkable, with the linkage it declares."""

import itertools
import shutil

import pytest

from harness import ALL_TOOLCHAINS, SAMPLE_TOOLCHAINS, parametrize_toolchains, run_command

BUMP = "IDLE int bump(int x) { return x + 1; }\n"
MAIN = "int main(void) { volatile int x = 1; return bump(x) != 2; }\n"


def compile_sources(project, names, pruned, *flags):
    for name, is_pruned in zip(names, pruned, strict=True):
        plugin_flags = project.get_flags("--prune") if is_pruned else []
        project.run_compiler("-O2", "-c", name, *flags, *plugin_flags)


def list_variants(project, name):
    return [
        symbol for symbol in project.read_symbols(name) if symbol.endswith(project.redundant_suffix)
    ]


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_fully_pruned_function_has_no_dispatcher_and_is_inlined(project):
    project.write_file("a.c", BUMP + MAIN)
    assembly = project.run_compiler("-O2", "-S", "-o-", "a.c", *project.get_flags("--prune")).stdout
    assert "bump" not in assembly.partition("main:")[2].partition(".size")[0]
    project.run_compiler("-O2", "-c", "a.c", *project.get_flags("--prune"))
    symbols = project.read_symbols("a.o")
    kinds = {name: entry["st_info"]["type"] for name, entry in symbols.items() if "bump" in name}
    # bump.resolver is only the signature symbol of an empty section group.
    assert kinds == {"bump": "STT_FUNC", "bump.resolver": "STT_NOTYPE"}


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_attribute_on_prototype_links_with_and_without_the_plugin(project):
    project.write_file("bump.h", "IDLE int bump(int x);\n")
    project.write_file("bump.c", '#include "bump.h"\nint bump(int x) { return x + 1; }\n')
    project.write_file("main.c", '#include "bump.h"\n' + MAIN)
    for definition, caller in itertools.product([False, True], repeat=2):
        compile_sources(project, ["bump.c", "main.c"], [definition, caller])
        # Plain GCC cannot link the caller first; a caller built with the plugin can come first.
        for order in [("bump.o", "main.o"), ("main.o", "bump.o")][: 1 + caller]:
            project.run_compiler(*order, "-o", "program")
            project.run_program("program")
            assert ("bump.resolver" in project.read_symbols("program")) == (not definition)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_resolver_section_group_is_absent_from_the_linked_file(project, linker):
    project.write_file("bump.c", BUMP)
    project.write_file("main.c", "IDLE int bump(int x);\n" + MAIN)
    compile_sources(project, ["bump.c", "main.c"], [True, False])
    (project.directory / "ld.lld").symlink_to(shutil.which("ld.lld-16"))
    project.run_compiler("bump.o", "main.o", "-B.", f"-fuse-ld={linker}", "-o", "program")
    project.run_program("program")
    assert "bump.resolver" not in project.read_symbols("program")
    assert (
        "bump.resolver" not in run_command("readelf", "-SW", project.directory / "program").stdout
    )


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_inline_functions_and_templates_link_with_any_subset_pruned(project):
    project.write_file(
        "shared.h",
        """
        IDLE inline int next() { static int count; return ++count; }
        template <class T> IDLE T twice(T x) { return x + x; }
        """,
    )
    project.write_file("a.cpp", '#include "shared.h"\nint a(int x) { return next() + twice(x); }')
    project.write_file(
        "b.cpp",
        '#include "shared.h"\nint a(int);\n'
        "int main(int n, char **) { int first = a(n); return first != 3 || next() != twice(n); }",
    )
    for prune_selection in itertools.product([False, True], repeat=2):
        compile_sources(project, ["a.cpp", "b.cpp"], prune_selection)
        for name, is_pruned in zip(["a.o", "b.o"], prune_selection, strict=True):
            assert len(list_variants(project, name)) == (0 if is_pruned else 2)
        for order in itertools.permutations(["a.o", "b.o"]):
            project.run_compiler(*order, "-o", "program", cxx=True)
            project.run_program("program")


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_explicit_instantiation_links_with_a_caller_built_without_the_plugin(project):
    header = "template <class T> IDLE T twice(T x) { return x + x; }\n"
    project.write_file("a.cpp", header + "template int twice(int);")
    declaration = "template <class T> IDLE T twice(T x);\n"
    project.write_file("b.cpp", declaration + "int main(int n, char **) { return twice(n) != 2; }")
    project.run_compiler("-O2", "-c", "a.cpp", "-o", "plain.o")
    compile_sources(project, ["a.cpp", "b.cpp"], [True, False])
    assert list_variants(project, "plain.o") and not list_variants(project, "a.o")
    project.run_compiler("a.o", "b.o", "-o", "program", cxx=True)
    project.run_program("program")


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_shared_library_exports_only_the_declared_symbols(project):
    project.write_file(
        "library.c",
        """
        IDLE __attribute__((visibility("hidden"))) int inner(int x) { return x + 2; }
        IDLE __attribute__((weak)) int fallback(int x) { return x + 3; }
        IDLE int bump(int x) { return inner(x) - 1; }
        int nickname(int) __attribute__((alias("bump")));
        """,
    )
    project.run_compiler(
        "-O2", "-fPIC", "-shared", "library.c", "-o", "lib.so", *project.get_flags("--prune")
    )
    exported = project.read_symbols("lib.so", ".dynsym")
    assert {name for name in exported if name[0] != "_"} == {"bump", "fallback", "nickname"}
    assert exported["fallback"]["st_info"]["bind"] == "STB_WEAK"
    project.write_file("main.c", "int bump(int);\n" + MAIN)
    project.run_compiler("main.c", "./lib.so", "-o", "program")
    project.run_on_all_cpus("program")


@parametrize_toolchains(ALL_TOOLCHAINS)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_pruning_preserves_symbol_interposition(project, level):
    project.write_file(
        "library.c",
        BUMP + "IDLE int cloned(int x) { return bump(x); }\nint plain(int x) { return bump(x); }",
    )
    project.write_file(
        "main.c",
        "int cloned(int), plain(int);\nint bump(int x) { return 7; }\n"
        'int main(void) { __builtin_printf("%d %d", cloned(1), plain(1)); }',
    )
    outputs, variant_counts = set(), []
    for flags in ([], project.get_flags("--prune")):
        project.run_compiler(
            level, "-fchecking", "-fPIC", "-shared", "library.c", "-o", "lib.so", *flags
        )
        project.run_compiler("main.c", "./lib.so", "-o", "program")
        outputs.add(project.run_program("program").stdout)
        variant_counts.append(len(list_variants(project, "lib.so")))
    assert len(outputs) == 1
    assert variant_counts == [2, 0]


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_weak_function_can_be_overridden_once_pruned(project):
    project.write_file(
        "weak.c", "IDLE __attribute__((weak)) int bump(int x) { return x; }\n" + MAIN
    )
    project.write_file("strong.c", "int bump(int x) { return x + 1; }")
    project.run_compiler(
        "-O2", "weak.c", "strong.c", "-o", "program", *project.get_flags("--prune")
    )
    project.run_program("program")


def generate_version_signatures(project, qualifier=""):
    attribute, target = (
        ("target", "sse4.2")
        if project.redundant_suffix == ".popcnt"
        else (
            "target_version",
            "sve",
        )
    )
    return [
        f'__attribute__(({attribute}("{name}"))) {qualifier} int bump(int x)'
        for name in ("default", target)
    ]


@parametrize_toolchains(ALL_TOOLCHAINS)
@pytest.mark.parametrize("qualifier", ["", "inline", "static"])
def test_hand_written_versions_link_with_any_subset_pruned(project, qualifier):
    signatures = generate_version_signatures(project, qualifier)
    definitions = "".join(signature + " { return x + 1; }\n" for signature in signatures)
    declarations = (
        definitions if qualifier else "".join(signature + ";\n" for signature in signatures)
    )
    project.write_file("a.cpp", definitions + "int a(int x) { return bump(x); }")
    project.write_file(
        "b.cpp",
        declarations + "int a(int);\nint (*volatile pointer)(int) = bump;\n"
        "int main(int n, char **) { return a(n) + bump(n) + pointer(n) != 6; }",
    )
    if project.toolchain.name == "a64-16" and qualifier:
        plain = project.run_compiler("-O2", "a.cpp", "b.cpp", check=False)
        assert "undefined" in plain.stderr, (
            "GCC no longer drops the variant's body, so test this too"
        )
        return
    for prune_selection in [(True, False), (True, True)]:
        compile_sources(project, ["a.cpp", "b.cpp"], prune_selection, "-g", "-fchecking")
        assert not any("resolver" in name for name in project.read_symbols("a.o"))
        for order in itertools.permutations(["a.o", "b.o"]):
            project.run_compiler(*order, "-o", "program", cxx=True)
            project.run_program("program")


@parametrize_toolchains(["x86-12", "x86-16"])
def test_resolver_does_not_reference_a_removed_hand_written_version(project):
    project.write_file(
        "a.cpp",
        """
        #include <cstdio>
        __attribute__((target("default"))) int pick(int x) { return x + 1; }
        __attribute__((target("sse4.2"))) int pick(int x) { return x + 2; }
        __attribute__((target("avx2"))) int pick(int x) { return x + 2; }
        int main(int n, char **) { std::printf("%d", pick(n)); }
        """,
    )
    arguments = ["-O2", "-fchecking", "a.cpp", *project.get_flags("--prune")]
    assembly = project.run_compiler(*arguments, "-S", "-o-").stdout
    assert "avx2" not in assembly.partition("_Z4picki.resolver:")[2].partition(".size")[0]
    project.run_compiler(*arguments, "-o", "program")
    assert project.run_on_all_cpus("program") == "3"
    symbols = project.read_symbols("program")
    assert symbols["_Z4picki.avx2"]["st_value"] == symbols["_Z4picki.sse4_2"]["st_value"]


@parametrize_toolchains(["x86-12", "x86-15", "x86-16"])
def test_calls_resolve_to_the_same_version_after_pruning(project):
    """Through the dispatcher, `outer` would call `inner.fma`, which rounds differently."""
    project.write_file(
        "a.c",
        """
        #include <stdio.h>
        __attribute__((noinline, target_clones("default", "popcnt", "fma")))
        double inner(double a, double b) { return a * b - 1; }
        __attribute__((noinline)) IDLE double outer(double a, double b) { return -inner(a, b); }
        int main(void) {
            volatile double a = 1 + 0x1p-30, b = 1 - 0x1p-30;
            printf("%a", outer(a, b));
        }
        """,
    )
    project.run_compiler("-O2", "a.c", "-o", "plain")
    project.run_compiler("-O2", "a.c", "-o", "pruned", *project.get_flags("--prune"))
    assert "outer.popcnt" not in project.read_symbols("pruned")
    for cpu in ("Nehalem", "max"):
        assert (
            project.run_program("pruned", cpu=cpu).stdout
            == project.run_program("plain", cpu=cpu).stdout
        )


@parametrize_toolchains(["x86-12", "x86-16"])
def test_lto_keeps_a_clone_that_inlining_could_improve(project):
    project.write_file("ones.c", "int ones(unsigned x) { return __builtin_popcount(x); }")
    project.write_file(
        "main.c",
        "int ones(unsigned);\nIDLE int count(unsigned x) { return ones(x) + 1; }\n"
        + f"static {BUMP}"
        + "int main(int n, char **v) { return count(n) != bump(n); }",
    )
    flags = project.get_flags("--prune")
    verdicts = project.collect_verdicts("-O2", "-flto", "-c", "main.c", flags=flags)
    assert verdicts["bump.popcnt"][0] == "PRUNE"
    assert verdicts["count.popcnt"][0] == "NOPRUNE"
    assert "-flto" in verdicts["count.popcnt"][1]
    project.run_compiler("-O2", "-flto", "main.o", "ones.c", "-o", "program", *flags)
    project.run_on_all_cpus("program")
    assert "popcnt " in run_command("objdump", "-d", project.directory / "program").stdout


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_lto_definition_links_with_a_caller_that_has_the_attribute_on_its_prototype(project):
    # The dispatcher must stay under -flto, so a second variant gives --prune something to remove.
    targets = (
        '"default", "popcnt", "sse3"'
        if project.toolchain.arch == "x86-64"
        else '"default", "rng", "crc"'
    )
    attribute = f"__attribute__((target_clones({targets})))"
    project.write_file("bump.c", BUMP.replace("IDLE", attribute))
    project.write_file("main.c", f"{attribute} int bump(int x);\n" + MAIN)
    verdicts = project.collect_verdicts(
        "-O2", "-flto", "-c", "bump.c", flags=project.get_flags("--prune")
    )
    assert sorted(verdict for verdict, _ in verdicts.values()) == ["NOPRUNE", "PRUNE"]
    for option, flags in itertools.product(
        ["-flto", "-fno-lto"], [[], project.get_flags("--prune")]
    ):
        project.run_compiler("-O2", "-c", "main.c", option, *flags)
        project.run_compiler("-O2", "-flto", "bump.o", "main.o", "-o", "program")
        pruned = {symbol for symbol, (verdict, _) in verdicts.items() if verdict == "PRUNE"}
        assert pruned.isdisjoint(project.read_symbols("program"))
        project.run_program("program")


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_both_stages_of_a_profile_guided_build_agree(project):
    project.write_file("a.c", BUMP + MAIN)
    for stage in ("-fprofile-generate", "-fprofile-use"):
        arguments = ["-O2", "-Werror", stage, "a.c", "-o", "program"]
        ((verdict, reason),) = project.collect_verdicts(
            *arguments, flags=project.get_flags("--prune")
        ).values()
        assert verdict == "NOPRUNE"
        assert "profile" in reason
        project.run_program("program")


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_debug_info_and_unwinding_work_after_pruning(project):
    project.write_file(
        "a.cpp",
        """
        __attribute__((noinline)) IDLE int checked(int x) { if (x) throw x; return x; }
        int main(int n, char **) { try { checked(n); } catch (int x) { return x - 1; } return 1; }
        """,
    )
    project.run_compiler("-O2", "-g", "a.cpp", "-o", "program", *project.get_flags("--prune"))
    project.run_on_all_cpus("program")
    address = project.read_symbols("program")["_Z7checkedi"]["st_value"]
    location = run_command("addr2line", "-e", project.directory / "program", hex(address)).stdout
    assert location.split()[0].endswith("a.cpp:2")
