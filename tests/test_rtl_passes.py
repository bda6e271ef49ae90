"""GCC's RTL passes must not change a clone's results."""

import re

import pytest

from differential import assert_same_output, compile_driver, get_cloned_functions
from dispatch_tracing import KERNEL
from harness import (
    AARCH64_TOOLCHAINS,
    ALL_TOOLCHAINS,
    MISCOMPILES,
    X86_TOOLCHAINS,
    parametrize_toolchains,
)

pytestmark = pytest.mark.every_compiler

WEIGHTS = "typedef struct { _Alignas(16) float lanes[8]; } weights __attribute__((aligned(32)));\n"


@parametrize_toolchains(X86_TOOLCHAINS)
def test_arguments_and_results_need_only_the_alignment_of_the_abi(project):
    source = """
        void apply(float *restrict samples, int count, weights gains) {
            for (int frame = 0; frame < count; frame++)
                for (int lane = 0; lane < 8; lane++) samples[frame * 8 + lane] *= gains.lanes[lane];
        }
        weights square(const float *restrict samples) {
            weights result;
            for (int lane = 0; lane < 8; lane++) result.lanes[lane] = samples[lane] * samples[lane];
            return result;
        }
    """
    main = """
        void apply(float *, int, weights);
        /* The hidden result pointer is explicit, so that it can be misaligned. */
        void square(float *result, float *samples);
        _Alignas(32) float samples[800] = {1, 2, 3}, result[16];
        weights gains = {{2, 3}};
        void call_at_offset(int offset) {
            volatile char padding[offset];
            padding[0] = 0;
            apply(samples, 100, gains);
        }
        int main(void) {
            for (int offset = 8; offset < 64; offset += 16) call_at_offset(offset);
            square(result + 4, samples);
            print_digest(samples, sizeof samples);
            print_digest(result, sizeof result);
        }
    """
    project.write_file("kernel.c", WEIGHTS + source)
    driver = compile_driver(project, WEIGHTS + main)
    verdicts = assert_same_output(project, ["kernel.c"], "-O2", objects=[driver])
    assert get_cloned_functions(project, verdicts) == {"apply", "square"}


@parametrize_toolchains(AARCH64_TOOLCHAINS)
def test_two_live_vectors_never_share_a_register(project):
    source = (MISCOMPILES / "early-ra.c").read_text()
    main = """
        void split_channels(float *, const float *);
        float channels[256], frames[256];
        int main(void) {
            for (int i = 0; i < 256; i++) frames[i] = i;
            split_channels(channels, frames);
            print_digest(channels, sizeof channels);
        }
    """
    project.write_file("kernel.c", source)
    driver = compile_driver(project, main)
    verdicts = assert_same_output(project, ["kernel.c"], "-O2", "-funroll-loops", objects=[driver])
    assert get_cloned_functions(project, verdicts) == {"split_channels"}


CALLBACKS = """
#ifdef __x86_64__
#define WINDOWS __attribute__((ms_abi))
#else
#define WINDOWS __attribute__((aarch64_vector_pcs))
#endif
typedef int WINDOWS other_convention(int index, int *block);
typedef int stack_arguments(int index, int *block, long, long, long, long, long, long, long, long);
"""
CALLER = """
void NAME(TYPE *filter, int *restrict output, int block_count, int gain) {
    __attribute__((cleanup(release_lock))) int lock = 0;
    for (int index = 0; index < block_count; index++) {
        int block[24];
        for (int lane = 0; lane < 24; lane++) block[lane] = output[lane] * gain;
        if (filter(index, block EXTRA) == 0)
            for (int lane = 0; lane < 24; lane++) output[index * 24 + lane] = block[lane] * gain;
    }
}
"""


@parametrize_toolchains(ALL_TOOLCHAINS)
@pytest.mark.parametrize("option", ["-fexceptions", "-fno-exceptions"])
def test_registers_are_preserved_across_a_call_with_stack_arguments(project, option):
    callers = {"other_convention": "", "stack_arguments": ", 1, 2, 3, 4, 5, 6, 7, 8"}
    source = CALLBACKS + "void release_lock(int *lock);\n"
    for name, extra in callers.items():
        source += (
            CALLER.replace("NAME", f"call_{name}").replace("TYPE", name).replace("EXTRA", extra)
        )
    main = """
        void call_other_convention(other_convention *, int *, int, int);
        void call_stack_arguments(void *, int *, int, int);
        void release_lock(int *lock) {}
        WINDOWS int accept_block(int index, int *block) { return 0; }
        int accept_arguments(void) { return 0; }
        int output[96];
        int main(void) {
            for (int i = 0; i < 96; i++) output[i] = i + 1;
            call_other_convention(accept_block, output, 4, 3);
            print_digest(output, sizeof output);
            call_stack_arguments(accept_arguments, output, 4, 5);
            print_digest(output, sizeof output);
        }
    """
    project.write_file("kernel.c", source)
    driver = compile_driver(project, CALLBACKS + main)
    verdicts = assert_same_output(project, ["kernel.c"], "-O2", option, objects=[driver])
    if project.toolchain.arch == "x86-64" and option == "-fexceptions":
        assert ["pushes arguments" in reason for _, reason in verdicts.values()] == [True] * 2
    else:
        assert get_cloned_functions(project, verdicts) == {f"call_{name}" for name in callers}


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_exception_propagates_through_a_clone_with_block_partitioning(project):
    source = """
        #include <stdexcept>
        extern "C" void scale(int *__restrict values, int count, int factor) {
            if (count < 0) throw std::invalid_argument("count is negative");
            for (int i = 0; i < count; i++) values[i] = values[i] * factor + (values[i] >> 3);
        }
    """
    main = """
        #include <cstdio>
        #include <stdexcept>
        extern "C" void scale(int *, int, int);
        int main() {
            try { scale(nullptr, -1, 3); } catch (const std::exception &error) { std::puts(error.what()); }
        }
    """
    project.write_file("kernel.cpp", source)
    project.write_file("main.cpp", main)
    project.run_compiler("-c", "main.cpp")
    options = ["-O2", "-freorder-blocks-and-partition"]
    verdicts = assert_same_output(project, ["kernel.cpp"], *options, objects=["main.o"])
    assert "scale" in get_cloned_functions(project, verdicts)


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_clone_calls_no_tls_descriptor(project):
    source = """
        __thread int total;
        void add(int *restrict values, int count) { while (count--) values[count] *= total; }
    """
    project.write_file("kernel.c", source)
    descriptors, calls = ("gnu2", "gnu") if project.toolchain.arch == "x86-64" else ("desc", "trad")
    arguments = ["-O2", "-fPIC", "-c", "kernel.c"]
    flags, clone = project.get_auto_flags("--keep-all"), "add" + project.wide_suffix
    verdict, reason = project.collect_verdicts(
        *arguments, f"-mtls-dialect={descriptors}", flags=flags
    )[clone]
    assert verdict == "PRUNE" and "TLS descriptor" in reason
    assert (
        project.collect_verdicts(*arguments, f"-mtls-dialect={calls}", flags=flags)[clone][0]
        == "NOPRUNE"
    )


def get_clone_assembly(project, *options):
    assembly = project.run_compiler(
        *options, "-S", "-o-", "kernel.c", *project.get_auto_flags("--keep-all")
    ).stdout
    body = assembly.partition(f"add{project.wide_suffix}:")[2].partition(".size")[0]
    return [re.sub(r"\.L\w+", "", line) for line in body.splitlines() if re.match(r"\t\w", line)]


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_tuning_and_optional_passes_do_not_change_a_clone(project):
    project.write_file("kernel.c", KERNEL)
    tuning = "-mtune=znver2" if project.toolchain.arch == "x86-64" else "-mtune=neoverse-v1"
    expected = get_clone_assembly(project, "-O2")
    assert expected
    optional = ["-fweb", "-frename-registers", "-fselective-scheduling2", "-flive-range-shrinkage"]
    assert get_clone_assembly(project, "-O2", tuning, *optional) == expected


@parametrize_toolchains(ALL_TOOLCHAINS)
@pytest.mark.parametrize("level", ["-O1", "-Os", "-O3"])
def test_every_pass_that_hardening_options_need_is_known(project, level):
    project.write_file("kernel.c", KERNEL)
    is_x86 = project.toolchain.arch == "x86-64"
    options = (
        ["-fcf-protection"] if is_x86 else ["-mbranch-protection=standard", "-mtrack-speculation"]
    )
    options += ["-fstack-clash-protection", "-fzero-call-used-regs=used", "-g", "-funroll-loops"]
    verdicts = project.collect_verdicts(
        level, *options, "-c", "kernel.c", flags=project.get_auto_flags("--keep-all")
    )
    assert get_cloned_functions(project, verdicts) == {"add"}, verdicts
