"""Running a clone's machine code: correct clones agree, and nothing escapes the sandbox."""

import json
import os

import pytest

from ci.cpu import get_runnable_targets
from cloneprune.auto.targets import CloneTarget
from harness import ALL_TOOLCHAINS, X86_TOOLCHAINS, parametrize_toolchains, run_cloneprune
from soak.loops.assembly_mutants import MutantChecker, check_assembly_mutants
from soak.loops.batch import KernelBatch
from soak.loops.generate import FLOATS, LoopKernel
from soak.workspace import Workspace

SCALE = "void scale(int *a, int count) { for (int i = 0; i < count; i++) a[i] *= a[i]; }\n"
# Each function needs another part of the calling convention or of the runner's model of memory.
CONVENTIONS = """
double sin(double);
int unlink(const char *);
struct pair { float sum; int count; };
struct image { int width, height; unsigned char **rows; };
struct block { int lanes[16]; };
static const short weights[4] = {1, -2, 3, 4};
int totals[64];

struct pair pass_on_stack(int *a, char b, long c, long d, long e, long f, long g, long h, short n) {
    for (int i = 0; i < n; i++) a[i] += b;
    return (struct pair){sin(a[0]), c ^ d ^ e ^ f ^ g ^ h};
}
struct block return_in_memory(struct block input) {
    for (int i = 0; i < 16; i++) input.lanes[i] = (input.lanes[i] >> 20) * weights[i % 4];
    return input;
}
void follow_pointers(struct image *image) {
    for (int y = 0; y < image->height; y++) {
        unsigned char *row = image->rows[y];
        for (int x = 0, width = image->width; x < width; x++) row[x] = row[x] * 3 / 4;
    }
}
void call_stubs(int (*filter)(int), const int *input) {
    int offset = filter(unlink("marker"));
    for (int i = 0; i < 64; i++) totals[i] = input[i] ^ offset;
}
/* The arrays may overlap, and on AArch64 the clone's NaNs have other signs. */
void add_complex(float *sums, const float *a, const float *restrict b, int count) {
    for (int i = 0; i < count; i++) {
        sums[2 * i] += a[2 * i] + b[2 * i + 1];
        sums[2 * i + 1] += a[2 * i + 1] - b[2 * i];
    }
}
/* Most inputs overflow, after which the two functions may differ. */
long overflow_often(const int *a, int count) {
    long total = 0;
    for (int i = 0; i < count; i++) total ^= a[i] * a[i];
    return total;
}
void never_return(unsigned *a, int count) {
    for (int i = 0; i < count; i++) a[i] *= a[i];
    while (1) {}
}
"""


def compile_and_report(project, source, *options, **process_options):
    """Return the JSON of each function's clone. The reports are in `reports`."""
    project.write_file("kernel.c", source)
    process = project.run_compiler(
        *("-O2", "-c", "kernel.c", *options, *project.get_auto_flags("--keep-all")),
        "-fplugin-arg-cloneprune-report=reports",
        **process_options,
    )
    assert process.stderr == ""
    report = json.loads(run_cloneprune("report", "--json", project.directory / "reports").stdout)
    return {function["name"]: function["variants"][0] for function in report["functions"]}


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_correct_clones_agree_and_their_calls_have_no_effect(project):
    marker = project.write_file("marker", "")
    clones = compile_and_report(project, CONVENTIONS, "-g", "-fPIC", "-fstack-protector-strong")
    assert {clone["state"] for clone in clones.values()} == {"kept"}
    assert clones.pop("never_return")["machine_code"] == "not run"
    assert {name: clone["machine_code"] for name, clone in clones.items()} == dict.fromkeys(
        clones, "agreed"
    ), clones
    assert marker.exists()


@parametrize_toolchains(X86_TOOLCHAINS[:1])
@pytest.mark.parametrize("option", ["-masm=intel", "-fno-plt", "-frounding-math"])
def test_thread_local_variables_and_other_options_can_run(project, option):
    source = """
        static __thread int calls;
        __thread float sums[64];
        void add(const float *restrict a) { calls++; for (int i = 0; i < 64; i++) sums[i] += a[i] * calls; }
    """
    assert compile_and_report(project, source, "-fPIC", option)["add"]["machine_code"] == "agreed"


def test_call_that_only_the_clone_expands_is_no_difference(project):
    source = """
        void round_all(double *a, int count) {
            for (int i = 0; i < count; i++) a[i] = __builtin_roundeven(a[i]);
        }
    """
    clone = compile_and_report(project, source, "-fno-trapping-math")["round_all"]
    assert (clone["machine_code"], clone["state"]) == ("not run", "kept")
    assert "roundeven" in clone["machine_code_reason"]


@pytest.mark.parametrize("buffer", ["buffer[count]", "*buffer = __builtin_alloca(4L * count)"])
def test_overflow_of_a_dynamic_stack_array_is_an_invalid_input(project, buffer):
    """A `count` below 40 overwrites the frame, whose layout differs in the clone."""
    source = f"""
        int smooth(const int *values, int count, int round_count) {{
            int {buffer}, total = 0;
            for (int round = 0; round < round_count; round++) {{
                for (int i = 0; i < count; i++) buffer[i] = values[i + round] * 3;
                __builtin_memset(buffer, 0, 160);
                for (int i = 0; i < count; i++) total += buffer[i] ^ round;
            }}
            return total;
        }}
    """
    assert compile_and_report(project, source)["smooth"]["state"] == "kept"


def test_explain_and_the_plan_record_the_outcome(project):
    compile_and_report(project, SCALE)
    reports = project.directory / "reports"
    explanation = run_cloneprune("explain", reports, "scale").stdout
    assert "Machine code checked: 300 runs agreed, through " in explanation
    plan = project.write_file("plan", run_cloneprune("plan", reports).stdout)
    assert " machine=agreed " in plan.read_text()
    # Without Python, a fresh entry could not run anything.
    flags = [*project.get_flags("--plan", plan), "-fplugin-arg-cloneprune-python=/nonexistent"]
    assert project.run_compiler("-O2", "-c", "kernel.c", *flags).stderr == ""
    assert f"scale{project.wide_suffix}" in project.read_symbols("kernel.o")


@parametrize_toolchains(["a64-15"])
def test_object_is_the_same_where_the_code_cannot_run(project):
    assert compile_and_report(project, SCALE)["scale"]["machine_code"] == "agreed"
    expected = (project.directory / "kernel.o").read_bytes()
    clone = compile_and_report(project, SCALE, env={"PATH": str(project.directory)})["scale"]
    assert (clone["machine_code"], clone["state"]) == ("not run", "kept")
    assert "qemu-user" in clone["machine_code_reason"]
    assert (project.directory / "kernel.o").read_bytes() == expected


# Each calls unlinkat(AT_FDCWD, PATH, 0) with an encoded instruction, which no static rule sees.
UNLINK_CODE = {
    "x86-64": "lea 1f(%rip),%rsi; mov $-100,%edi; xor %edx,%edx; mov $263,%eax; .byte 15,5; ret",
    "aarch64": "adr x1,1f; mov x0,-100; mov x2,0; mov x8,35; .word 0xd4000001; ret",
}


@parametrize_toolchains(["x86-12", "a64-15"])
def test_sandbox_blocks_system_calls_and_ends_endless_loops(project):
    toolchain, marker = project.toolchain, project.write_file("marker", "")
    source = """void loop0(float *o, float *p, float *a, float *b, int *x, int n, float *s) {
        for (int i = 0; i < n; i++) o[i] *= 3;
    }"""
    kernel = LoopKernel("loop0", source, (FLOATS[0],) * 5, may_overlap=False)
    target = get_runnable_targets(toolchain.arch)[0]
    batch = KernelBatch(Workspace(toolchain, project.directory), [kernel], "-O2", (target,))
    checker, (clone,) = MutantChecker(batch, CloneTarget(target, toolchain.arch)), batch.checks
    statements = checker.create_subject(clone).clone.statements
    first = next(i for i, text in enumerate(statements) if text[0] != "." and text[-1] != ":")
    path = ",".join(map(str, os.fsencode(marker)))
    code = f"{UNLINK_CODE[toolchain.arch]}; 1: .byte {path},0; .balign 4"
    # Natively the runner exits. QEMU's call fails, and the mutant returns without its stores.
    expected = "not run" if toolchain.arch == "x86-64" else "differs"
    assert checker.check_mutant(clone, (first, code)) == expected
    assert marker.exists()
    endless_loop = "jmp ." if toolchain.arch == "x86-64" else "b ."
    assert checker.check_mutant(clone, (first, endless_loop)) == "not run"


@parametrize_toolchains(["x86-12", "a64-15"])
def test_mutants_of_the_assembly_are_rejected(project):
    arch, workspace = project.toolchain.arch, Workspace(project.toolchain, project.directory)
    statistics = check_assembly_mutants(range(2_000_000, 2_000_006), workspace)
    assert statistics[f"rejected on {arch}"] == statistics[f"change a result on {arch}"] >= 4
