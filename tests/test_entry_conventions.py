"""The entry test preserves the function entry sequences that tracers and hardening rely on."""

import re

import pytest

from dispatch_tracing import (
    KERNEL,
    TRACING_PROGRAM,
    assert_dispatches,
    get_binutils_command,
    get_keep_all_flags,
    parse_mnemonics,
)
from harness import (
    AARCH64_TOOLCHAINS,
    ALL_TOOLCHAINS,
    SAMPLE_TOOLCHAINS,
    X86_TOOLCHAINS,
    parametrize_toolchains,
    run_command,
)

pytestmark = pytest.mark.every_compiler

# Three functions: with a stack frame, without one, and with a loop header as the first block.
PROLOGUE_SOURCE = """
void use(char *);
void framed(void) { char big[999]; use(big); use(big); }
int leaf(int x) { return x * 3; }
void spins(volatile int *p) { while (*p); }
"""
X86_TEST, AARCH64_TEST = ["cmpb", "jne"], ["adrp", "ldrb", "cbz", "b"]
PATCH, CET, BTI = "-fpatchable-function-entry=", "-fcf-protection", "-mbranch-protection="
# Map compiler options to the mnemonics that they emit before the entry test.
X86_ENTRIES = {
    "": [],
    CET: ["endbr64"],
    f"{PATCH}3": ["nop"] * 3,
    f"{PATCH}5,3 {CET}": ["endbr64", "nop", "nop"],
    "-pg -mfentry": ["call"],
    f"-pg -mfentry -mrecord-mcount {CET} {PATCH}1": ["endbr64", "nop", "call"],
}
AARCH64_ENTRIES = {
    "": [],
    f"{BTI}bti": ["hint"],
    f"{PATCH}3": ["nop"] * 3,
    f"{PATCH}5,3 {BTI}standard": ["hint", "nop", "nop"],
}


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_entry_test_follows_the_fixed_entry_and_changes_nothing_else(project):
    is_x86 = project.toolchain.arch == "x86-64"
    test_mnemonics, entries = (X86_TEST, X86_ENTRIES) if is_x86 else (AARCH64_TEST, AARCH64_ENTRIES)
    project.write_file("a.c", PROLOGUE_SOURCE)
    for options, entry in entries.items():
        arguments = ["-O2", "-g", *options.split(), "-S", "-o-", "a.c"]
        plain, with_plugin = (
            project.run_compiler(*arguments).stdout,
            project.run_compiler(*arguments, *get_keep_all_flags(project)).stdout,
        )
        for name in ("framed", "leaf", "spins"):
            body = parse_mnemonics(plain, name)
            assert body[: len(entry)] == entry
            assert (
                parse_mnemonics(with_plugin, name) == entry + test_mnemonics + body[len(entry) :]
            ), options
        assert not re.search(
            r"^\.L\d+:", with_plugin.partition("\nspins:")[2].partition(test_mnemonics[0])[0], re.M
        )


@parametrize_toolchains(AARCH64_TOOLCHAINS)
def test_landing_pad_is_added_if_the_prologue_was_the_landing_pad(project):
    project.write_file("a.c", PROLOGUE_SOURCE)
    assembly = project.run_compiler(
        "-O2", f"{BTI}standard", "-S", "-o-", "a.c", *get_keep_all_flags(project)
    ).stdout
    assert parse_mnemonics(assembly, "framed")[:6] == ["hint", *AARCH64_TEST, "hint"]
    for name in ("framed", "framed" + project.wide_suffix):
        assert assembly.partition(f"\n{name}:")[2].partition("hint")[2].startswith("\t34")


# Counts the calls of each hook, and patches every recorded patch site into a call of `hook`.
HOOKS = r"""
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
void add(int *, int *, int);
long entries, exits, strangers;
#ifdef __x86_64__
__asm__(".text; .globl hook, __return__; hook: incq entries(%rip); ret;"
        "__return__: incq exits(%rip); ret");
static void patch(char *at) {
    extern char hook[];
    int distance = hook - (at + 5);
    *at = 0xe8;
    memcpy(at + 1, &distance, 4);
}
#else
__asm__(".text; .globl hook; hook: adrp x16, entries; ldr x17, [x16, :lo12:entries];"
        "add x17, x17, 1; str x17, [x16, :lo12:entries]; ret");
static void patch(char *at) {
    extern char hook[];
    /* mov x9, x30; bl hook; mov x30, x9 */
    unsigned code[] = {0xaa1e03e9, 0x94000000 | ((hook - (at + 4)) / 4 & 0x3ffffff), 0xaa0903fe};
    memcpy(at, code, sizeof code);
    __builtin___clear_cache(at, at + sizeof code);
}
#endif
void __cyg_profile_func_enter(void *function, void *site) { entries++, strangers += function != add; }
void __cyg_profile_func_exit(void *function, void *site) { exits++, strangers += function != add; }
extern __attribute__((weak)) char *__start___patchable_function_entries[], *__stop___patchable_function_entries[];
extern __attribute__((weak)) char *__start___mcount_loc[], *__stop___mcount_loc[];
static void patch_all(char **site, char **end) {
    for (; site < end; site++) {
        mprotect((void *)((long)*site & -4096), 8192, PROT_READ | PROT_WRITE | PROT_EXEC);
        patch(*site);
    }
}
int a[99] = {[70] = 6}, b[99] = {[70] = 7};
int main(void) {
    patch_all(__start___patchable_function_entries, __stop___patchable_function_entries);
    patch_all(__start___mcount_loc, __stop___mcount_loc);
    add(a, b, 99);
    printf("%d %ld %ld %ld", a[70], entries, exits, strangers);
}
"""
FENTRY = "-pg -mfentry -mfentry-name=hook"


@pytest.mark.parametrize(
    ("project", "options", "exit_count"),
    [
        *((name, f"{PATCH}5", 0) for name in SAMPLE_TOOLCHAINS),
        *((name, "-finstrument-functions", 1) for name in SAMPLE_TOOLCHAINS),
        *((name, f"{FENTRY} {CET}", 0) for name in X86_TOOLCHAINS),
        ("x86-12", f"{FENTRY} -minstrument-return=call", 1),
        ("x86-16", "-pg -mfentry -mnop-mcount -mrecord-mcount", 0),
        ("a64-14", f"{PATCH}3 {BTI}standard", 0),
    ],
    indirect=["project"],
)
def test_tracer_records_each_call_once_for_every_version(project, options, exit_count):
    project.write_file("a.c", KERNEL)
    is_x86 = project.toolchain.arch == "x86-64"
    targets = "x86-64-v2,x86-64-v3" if is_x86 else "sve,sve2"
    flags = project.get_flags("--auto", targets, "--keep-all")
    project.run_compiler("-O3", "-fno-pie", *options.split(), "-c", "a.c", *flags)
    assert any(name.startswith("add.") for name in project.read_symbols("a.o"))
    project.run_compiler("-no-pie", project.write_file("hooks.c", HOOKS), "a.o", "-o", "program")
    assert project.run_on_all_cpus("program") == f"42 1 {exit_count} 0"


@pytest.mark.parametrize(
    ("project", "options"),
    [("x86-12", "-pg"), ("x86-12", "-pg -mfentry"), ("a64-15", "-pg")],
    indirect=["project"],
)
def test_gprof_attributes_clone_calls_to_the_original(project, options):
    """gprof attributes a symbol that contains a dot to the preceding function."""
    project.write_file("a.c", KERNEL + KERNEL.replace("add", "other").replace("*=", "+="))
    main = "void add(), other();\nint a[99], b[99];\nint main() { add(a, b, 99); add(a, b, 9); other(a, b, 99); }"
    arguments = ["-O3", "-std=gnu17", *options.split(), "a.c", project.write_file("main.c", main)]
    project.run_compiler(*arguments, "-o", "program", *get_keep_all_flags(project))
    assert "add" + project.wide_suffix in project.read_symbols("program")
    project.run_program("program", cpu=project.toolchain.new_cpu)
    flat_profile = run_command(
        get_binutils_command(project, "gprof"), "-b", "-p", "program", cwd=project.directory
    ).stdout
    rows = [line.split() for line in flat_profile.splitlines()]
    calls = {row[6]: row[3] for row in rows if len(row) == 7 and row[3].isdigit()}
    assert (calls["add"], calls["other"]) == ("2", "1")


X86_CONVENTIONS = [
    "-mfunction-return=thunk -mindirect-branch=thunk -fcf-protection=none -mharden-sls=all",
    "-fzero-call-used-regs=all -mcmodel=medium -mlarge-data-threshold=0",
    "-mforce-indirect-call -mno-red-zone -mstackrealign -fno-asynchronous-unwind-tables",
]
AARCH64_CONVENTIONS = [
    f"{BTI}standard -mharden-sls=all -mtrack-speculation",
    "-fzero-call-used-regs=all -mcmodel=tiny -ffixed-x18",
]


@pytest.mark.parametrize(
    ("project", "options"),
    [(name, options) for name in ("x86-12", "x86-16") for options in X86_CONVENTIONS]
    + [("a64-15", options) for options in AARCH64_CONVENTIONS],
    indirect=["project"],
)
def test_hardening_and_code_models(project, options):
    project.write_file("a.c", TRACING_PROGRAM)
    project.run_compiler(
        "-O2", *options.split(), "a.c", "-o", "program", *get_keep_all_flags(project)
    )
    assert_dispatches(project)


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_calling_conventions_a_static_chain_and_a_cold_part(project):
    project.write_file(
        "a.c",
        """
        #include <stdio.h>
        #ifdef __x86_64__
        #define CONVENTION ms_abi
        #else
        #define CONVENTION aarch64_vector_pcs
        #endif
        #define SUM { int s = 0; for (int i = 0; i < n; i++) s += a[i] * k; return s; }
        int data[99] = {[70] = 6};
        __attribute__((noinline, CONVENTION)) int foreign(int *a, int n, double k) SUM
        __attribute__((noinline, cold)) void complain(int n) { printf("%d ", n); }
        __attribute__((noinline)) int split(int *a, int n, int k) { if (k == 1) complain(n), n--; SUM }
        int main(int k, char **v) {
            __attribute__((noinline)) int nested(int *a, int n) SUM
            double kept = k * 0.5;
            int sum = foreign(data, 98 + k, k + 1);
            printf("%d %d %d %g", sum, nested(data, 98 + k), split(data, 98 + k, k), kept);
        }
        """,
    )
    arguments = ["-O2", "-freorder-blocks-and-partition", "a.c", "-o", "program"]
    project.run_compiler(*arguments, *get_keep_all_flags(project))
    clones = [
        name for name in project.read_symbols("program") if name.endswith(project.wide_suffix)
    ]
    assert {name.partition(".")[0] for name in clones} >= {"foreign", "nested", "split"}
    assert project.run_on_all_cpus("program") == "99 12 6 6 0.5"


@parametrize_toolchains(AARCH64_TOOLCHAINS)
@pytest.mark.parametrize(
    ("option", "declaration"),
    [("-ffixed-x16", ""), ("-fcall-saved-x16", ""), ("-w", 'register long kept __asm__("x16");')],
)
def test_function_is_not_cloned_if_the_entry_test_register_is_reserved(
    project, option, declaration
):
    project.write_file("a.c", declaration + KERNEL)
    ((verdict, reason),) = project.collect_verdicts(
        "-O3", option, "-c", "a.c", flags=get_keep_all_flags(project)
    ).values()
    assert verdict == "PRUNE" and "entry test" in reason
