"""A clone with a larger frame runs on any stack, and a recursion's extra stack is bounded."""

from collections import namedtuple

import pytest

from cloneprune.reporting.files import load_reports
from cloneprune.toolchain.tuning import SESSION_VARIABLE
from cloneprune.tune.candidates import TuningBuild
from cloneprune.tune.session import RunSchedule, Session
from harness import ALL_TOOLCHAINS, SAMPLE_TOOLCHAINS, parametrize_toolchains, run_command

# The loop has more invariant vectors than registers, so spills enlarge the clone's frame.
LOOP = "for (int i = 0; i < n; i++) a[i] = " + " + ".join(f"(a[i] ^ b[{k}])" for k in range(40))
KERNEL = f"""
void record_call(void), call_external(int), (*volatile call_indirect)(int) = call_external;
void walk(int depth, int *restrict a, int *b, int n);
__attribute__((noinline)) void call_mutual(int depth, int *a, int *b, int n) {{
    walk(depth, a, b, n);
    __asm__ volatile("");
}}
__attribute__((noinline)) void walk(int depth, int *restrict a, int *b, int n) {{
    if (!depth) return;
    {LOOP};
    record_call();
    CALL;
    __asm__ volatile("");
}}
"""
CALLS = {
    "direct": "walk(depth - 1, a, b, n)",
    "mutual": "call_mutual(depth - 1, a, b, n)",
    "external": "call_external(depth - 1)",
    "indirect": "call_indirect(depth - 1)",
}
# Arguments: the clone's address and size, the depth, then the scenarios.
DRIVER = """
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
extern "C" void walk(int, int *, int *, int);
enum { buffer_bytes = 2 << 20, thread_count = 4, repeat_count = 500 };
static unsigned long clone_start, clone_size, max_depth;
static __thread char tls_buffer[buffer_bytes];
static __thread int cells[32], weights[40], call_count, clone_call_count;
static __thread enum { by_return, by_longjmp, by_throw } exit_kind;
static __thread char *lowest_frame;
static __thread jmp_buf jump_buffer;

extern "C" void record_call() {
    call_count++;
    clone_call_count += (unsigned long)__builtin_return_address(0) - clone_start < clone_size;
    lowest_frame = (char *)__builtin_frame_address(0);
}
extern "C" void call_external(int depth) {
    if (!depth && exit_kind == by_longjmp) longjmp(jump_buffer, 1);
    if (!depth && exit_kind == by_throw) throw 1;
    walk(depth, cells, weights, 32);
}
static void run_walk() {
    call_count = clone_call_count = 0;
    for (int i = 0; i < 40; i++) cells[i % 32] = weights[i] = i * i;
    for (volatile int round = 0; round < (exit_kind ? repeat_count : 1); round++)
        try { if (!setjmp(jump_buffer)) call_external(max_depth); } catch (int) {}
    printf("%ld %d %d %d\\n", (char *)__builtin_frame_address(0) - lowest_frame, call_count,
           clone_call_count, cells[7]);
}
static void run_on_stack(char *stack) {
    ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack.ss_sp = stack, callee.uc_stack.ss_size = buffer_bytes, callee.uc_link = &caller;
    makecontext(&callee, run_walk, 0);
    swapcontext(&caller, &callee);
}
// The thread pointer is just above the TLS on x86-64, and just above a thread's stack on AArch64.
static void *run_scenario(void *argument) {
    const char *name = (const char *)argument;
    exit_kind = strstr(name, "longjmp") ? by_longjmp : strstr(name, "throw") ? by_throw : by_return;
    if (strstr(name, "heap-context")) run_on_stack((char *)malloc(buffer_bytes));
    else if (strstr(name, "tls-context")) run_on_stack(tls_buffer);
    else if (strstr(name, "frame-context")) run_on_stack((char *)alloca(buffer_bytes));
    else if (strstr(name, "buffer")) *(volatile char *)alloca(buffer_bytes) = 0, run_walk();
    else run_walk();
    return 0;
}
int main(int count, char **arguments) {
    clone_start = atol(arguments[1]), clone_size = atol(arguments[2]), max_depth = atol(arguments[3]);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 << 20);
    for (int i = 4; i < count; i++) {
        pthread_t threads[thread_count];
        int started = strstr(arguments[i], "threads") ? thread_count : !!strstr(arguments[i], "thread");
        for (int k = 0; k < started; k++) pthread_create(threads + k, &attributes, run_scenario, arguments[i]);
        for (int k = 0; k < started; k++) pthread_join(threads[k], 0);
        if (!started) run_scenario(arguments[i]);
    }
}
"""
STACKS = ["main", "buffer", "thread", "heap-context", "thread-tls-context", "thread-frame-context"]
MAX_EXTRA_STACK_BYTES = 32 * 1024
Walk = namedtuple("Walk", "stack_bytes call_count clone_call_count checksum")


def build_programs(project, kernel, *options, plugin_flags=None):
    """Links `plain` and `program`. Only the kernel of `program` is compiled with the plugin."""
    project.write_file("walk.c", kernel)
    project.run_compiler("-O1", "-w", "-c", project.write_file("driver.cpp", DRIVER))
    flags = plugin_flags or project.get_auto_flags("--keep-all")
    for name, extra_flags in (("plain", []), ("program", [*flags, "-fchecking"])):
        project.run_compiler("-O2", "-fexceptions", "-c", "walk.c", *options, *extra_flags)
        project.run_compiler("-no-pie", "-pthread", "driver.o", "walk.o", "-o", name, cxx=True)


def run_walks(project, program, depth, *scenarios):
    clone = project.read_symbols("program")["walk" + project.wide_suffix]
    arguments = [clone["st_value"], clone["st_size"], depth, *scenarios]
    output = project.run_program(program, *arguments, cpu=project.toolchain.new_cpu).stdout
    return [Walk(*map(int, line.split())) for line in output.splitlines()]


def assert_growth_is_bounded(project, *scenarios):
    plain, cloned = (run_walks(project, name, 1000, *scenarios) for name in ("plain", "program"))
    assert len(plain) >= len(scenarios)
    for expected, actual in zip(plain, cloned, strict=True):
        assert (actual.call_count, actual.checksum) == (expected.call_count, expected.checksum)
        assert 0 < actual.clone_call_count < actual.call_count
        assert (
            expected.stack_bytes
            < actual.stack_bytes
            <= expected.stack_bytes + MAX_EXTRA_STACK_BYTES
        )


def get_hardening_options(project):
    if project.toolchain.arch == "x86-64":
        return ["-fcf-protection", "-masm=intel", "-fzero-call-used-regs=all-gpr", "-g"]
    return ["-mbranch-protection=standard", "-fzero-call-used-regs=all-gpr", "-g"]


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_clone_runs_on_every_stack_with_bounded_growth(project):
    build_programs(project, KERNEL.replace("CALL", CALLS["external"]))
    assert [walk.clone_call_count for walk in run_walks(project, "program", 1, *STACKS)] == [1] * 6
    assert_growth_is_bounded(project, *STACKS, "threads")
    for scenario in ("longjmp", "throw"):
        (walk,) = run_walks(project, "program", 1, scenario)
        assert walk.clone_call_count == walk.call_count == 500


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
@pytest.mark.parametrize("kind", ["direct", "mutual", "indirect"])
def test_recursion_runs_the_clone_with_bounded_growth(project, kind):
    options = get_hardening_options(project) if kind == "indirect" else []
    build_programs(project, KERNEL.replace("CALL", CALLS[kind]), *options)
    assert_growth_is_bounded(project, "main", "thread-tls-context")
    # The recursion in "main" has released its slots when the call below the buffer is made.
    for depth in (1, 1000):
        assert all(walk.clone_call_count for walk in run_walks(project, "program", depth, *STACKS))


CHAIN_FUNCTION = """
__attribute__((noinline)) void step{index}(int *restrict a, int *b, int n) {{
    volatile char padding[16 << {index}];
    {loop};
    record_call();
    {call};
    padding[0] = 0;
}}
"""
# This file is linked last, so only a clone has a higher address than `record_call`.
OFFSET_DRIVER = """
#include <alloca.h>
#include <stdio.h>
void walk(int, int *, int *, int), step4(int *, int *, int);
int original_count, cells[32], weights[40];
void record_call(void) { original_count += __builtin_return_address(0) < (void *)record_call; }
void call_external(int depth) {}
int main(void) {
    for (int offset = 0; offset < 300; offset++) {
        *(volatile char *)alloca(48) = 0;
        step4(cells, weights, 32), walk(DEPTH, cells, weights, 32);
    }
    printf("%d", original_count);
}
"""


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_nested_clones_and_shallow_recursions_run_at_every_stack_offset(project):
    calls = ["", *[f"step{index}(a, b, n)" for index in range(4)]]
    chain = [CHAIN_FUNCTION.format(index=i, loop=LOOP, call=call) for i, call in enumerate(calls)]
    project.write_file("walk.c", KERNEL.replace("CALL", CALLS["direct"]) + "".join(chain))
    project.run_compiler("-O2", "-c", "walk.c", *project.get_auto_flags("--keep-all"))
    # With the longest SVE vectors, one frame of `walk` uses up its limit on stack growth.
    depth = 4 if project.toolchain.arch == "x86-64" else 1
    project.write_file("main.c", OFFSET_DRIVER)
    project.run_compiler(f"-DDEPTH={depth}", "walk.o", "main.c", "-o", "program")
    assert project.run_program("program", cpu=project.toolchain.new_cpu).stdout == "0"


def test_guard_works_after_bolt_has_rewritten_the_program(project):
    build_programs(project, KERNEL.replace("CALL", CALLS["external"]))
    link_arguments = [
        "-no-pie",
        "-pthread",
        "-Wl,--emit-relocs",
        "driver.o",
        "walk.o",
        "-o",
        "input",
    ]
    project.run_compiler(*link_arguments, cxx=True)
    run_command("llvm-bolt-16", "input", "-o", "program", cwd=project.directory)
    assert_growth_is_bounded(project, "main", "threads")


# The call has arguments in every register, a vector count in %al and a static chain.
TAIL_CALL_KERNEL = f"""
#include <stdarg.h>
void record_call(void), call_external(int), abort(void);
__attribute__((noipa)) static void check_arguments(long depth, ...) {{
    va_list arguments;
    va_start(arguments, depth);
    for (long expected = 1; expected <= 5; expected++)
        if (va_arg(arguments, long) != expected) abort();
    if (va_arg(arguments, double) != 0.5) abort();
    va_end(arguments);
    call_external(depth);
}}
void (*volatile pointer)(long, ...) = check_arguments;
void walk(int depth, int *restrict a, int *b, int n) {{
    if (!depth) return;
    {LOOP};
    record_call();
    if (depth % 3 == 0) return call_external(depth - 1);
    if (depth % 3 == 1) return pointer(depth - 1, 1L, 2L, 3L, 4L, 5L, 0.5);
    return __builtin_call_with_static_chain(check_arguments(depth - 1, 1L, 2L, 3L, 4L, 5L, 0.5), b);
}}
"""


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
@pytest.mark.parametrize("is_hardened", [False, True])
def test_sibling_calls_release_the_slot_and_keep_their_arguments(project, is_hardened):
    options = get_hardening_options(project) if is_hardened else []
    build_programs(project, TAIL_CALL_KERNEL, *options)
    assert ".bss.cloneprune" in (project.directory / "walk.o").read_text(errors="replace")
    (expected,), (actual,) = (
        run_walks(project, name, 300, "main") for name in ("plain", "program")
    )
    assert (actual.clone_call_count, actual.checksum) == (300, expected.checksum)


@parametrize_toolchains(["x86-12", "a64-15"])
def test_tuning_build_guards_its_candidates(project, monkeypatch):
    kernel, reports = KERNEL.replace("CALL", CALLS["direct"]), project.directory / "tuning"
    build_programs(project, kernel, plugin_flags=project.get_auto_flags("--tune", reports))
    build = TuningBuild(str(reports), load_reports(str(reports)))
    (function,) = [
        tuned_function
        for tuned_function in build.functions.values()
        if tuned_function.symbol == "walk"
    ]
    assert function.candidates[0].recipe_name == "default"
    session = Session(str(project.directory / "session"), build)
    session.write_schedule(RunSchedule({function: function.candidates[:1]}, is_sampled=False), 0)
    monkeypatch.setenv(SESSION_VARIABLE, session.path)
    project.wide_suffix += "_default"
    assert [walk.clone_call_count for walk in run_walks(project, "program", 1, *STACKS)] == [1] * 6
    assert_growth_is_bounded(project, "main", "thread-frame-context")
