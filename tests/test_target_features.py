"""No clone runs on a CPU that lacks a feature which its target enables in the compiler."""

import itertools
import re

import pytest

from cloneprune.auto.targets import CloneTarget, list_named_targets
from cloneprune.binary.cpu import HostCpu
from dispatch_tracing import TRACING_PROGRAM, detect_clone_execution
from harness import AARCH64_TOOLCHAINS, ALL_TOOLCHAINS, ROOT, parametrize_toolchains

pytestmark = pytest.mark.every_compiler

# For each CPU feature mask: entries MACRO=BIT,... that map a predefined macro, without its prefix
# and underscores, to the bits that it requires. Bit names follow <cpuid.h> and <asm/hwcap.h>. A
# bare MACRO requires the bit with the same name.
MACROS = {
    "x86-64": [
        "SSE3 SSSE3 SSE4_1 SSE4_2 CRC32=SSE4_2 POPCNT AES PCLMUL MOVBE AVX=AVX,OSXSAVE XSAVE F16C "
        "FMA FP_FAST_FMA=FMA FP_FAST_FMAF=FMA FP_FAST_FMAF32=FMA FP_FAST_FMAF32x=FMA "
        "FP_FAST_FMAF64=FMA",
        "BMI BMI2 AVX2 AVX512F EVEX512=AVX512F AVX512CD AVX512DQ AVX512BW AVX512VL EVEX256=AVX512VL",
        "GFNI AVX512VNNI AVX512VBMI AVX512VBMI2 AVX512BITALG AVX512VPOPCNTDQ",
        "LZCNT=ABM",
    ],
    "aarch64": [
        "ATOMICS DOTPROD=ASIMDDP SM3 SM4 QRDMX=ASIMDRDM CRC32 SHA2=SHA1,SHA2 SHA3 SHA512 "
        "AES=AES,PMULL CRYPTO=AES,PMULL,SHA1,SHA2 FP16_SCALAR_ARITHMETIC=FPHP "
        "FP16_VECTOR_ARITHMETIC=ASIMDHP FP16_FML=ASIMDFHM RCPC=LRCPC COMPLEX=FCMA SVE SVE_BITS=SVE "
        "SVE_VECTOR_OPERATORS=SVE SVE_PREDICATE_OPERATORS=SVE",
        "RNG MATMUL_INT8=I8MM BF16 BF16_SCALAR_ARITHMETIC=BF16 BF16_VECTOR_ARITHMETIC=BF16 "
        "SVE_MATMUL_INT8=SVEI8MM SVE_BF16=SVEBF16 SVE_MATMUL_FP32=SVEF32MM "
        "SVE_MATMUL_FP64=SVEF64MM SVE2 SVE2_AES=SVEAES,SVEPMULL SVE2_BITPERM=SVEBITPERM "
        "SVE2_SHA3=SVESHA3 MOPS CSSC",
    ],
}
BASELINES = {
    "x86-64": ["x86-64", "haswell"],
    "aarch64": ["armv8-a", "armv8-a+sve", "armv8.6-a", "armv8-a+sm4+aes+sha3"],
}
# Armv8.4 requires FHM of every CPU that has FP16.
IMPLIED = {("armv8.6-a", "FP16_FML")}


def read_macros(project, *options, source=""):
    text = project.run_compiler(*options, "-dM", "-E", "-xc", "-", input=source).stdout
    return dict(re.findall(r"#define (\w+) (.*)", text))


def read_required_bits(project):
    """Map each macro in MACROS to its (mask index, bit index) pairs, read from the system headers."""
    arch = project.toolchain.arch
    is_x86 = arch == "x86-64"
    header = read_macros(project, source=f"#include <{'cpuid.h' if is_x86 else 'asm/hwcap.h'}>")
    required = {}
    for index, entries in enumerate(MACROS[arch]):
        prefix = "bit_" if is_x86 else ("HWCAP_", "HWCAP2_")[index]
        for macro, _, names in (entry.partition("=") for entry in entries.split()):
            values = [header[prefix + name] for name in (names or macro).split(",")]
            required[macro] = [(index, int(re.search(r"<< *(\d+)", value)[1])) for value in values]
    return required


def read_enabled_macros(project, baseline, features):
    if project.toolchain.arch == "x86-64":
        options = [f"-march={baseline}", *(f"-m{feature}" for feature in features)]
    else:
        options = ["-march=" + "+".join([baseline, *features])]
    macros = read_macros(project, *options)
    return {name.removeprefix("__ARM_FEATURE_").strip("_") for name in macros}


def create_cpu_without_bit(arch, index, bit):
    feature_masks = [2**64 - 1] * 5
    feature_masks[index] &= ~(1 << bit)
    return HostCpu(arch, tuple(feature_masks)).clear_incomplete_features()


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_probe_tests_every_feature_that_a_target_enables(project):
    arch, required = project.toolchain.arch, read_required_bits(project)
    targets = list_named_targets(arch)
    # The target with all features enables a superset of the macros of any other combination.
    targets.append(CloneTarget("+".join(target.name for target in targets), arch))
    if arch == "aarch64":
        pairs = itertools.product(["sve", "sve2"], ["i8mm", "bf16", "sm4", "aes", "sha3"])
        targets += [CloneTarget("+".join(pair), arch) for pair in pairs]
    tested_macros = set()
    for baseline in BASELINES[arch]:
        baseline_macros = read_enabled_macros(project, baseline, [])
        baseline_bits = {bit for macro in baseline_macros for bit in required.get(macro, ())}
        for target in targets:
            for macro in read_enabled_macros(project, baseline, target.features) - baseline_macros:
                assert macro in required, f"{target.name} on {baseline} defines {macro}"
                tested_macros.add(macro)
                for bit in set(required[macro]) - baseline_bits:
                    is_tested = not create_cpu_without_bit(arch, *bit).supports_target(target)
                    assert is_tested or (baseline, macro) in IMPLIED, (baseline, target.name, macro)
    assert ("FP_FAST_FMA" if arch == "x86-64" else "SVE_MATMUL_INT8") in tested_macros


@parametrize_toolchains(["x86-12", "a64-15"])
def test_probe_and_command_clear_the_same_features(project):
    """Call the probe's `clear_incomplete_features` directly, as no emulator reports AVX-512."""
    arch = project.toolchain.arch
    project.write_file(
        "a.c",
        f"""
        #include <stdio.h>
        #include "{ROOT}/plugin/runtime/cpu-probe.c"
        int main(void) {{
            for (cpu_word words[cpu_word_count]; scanf(FORMAT, &words[0], &words[1]) == 2;) {{
                clear_incomplete_features(words);
                printf(FORMAT "\\n", words[0], words[1]);
            }}
        }}
        """,
    )
    width, text_format = (32, "%u %u") if arch == "x86-64" else (64, "%lu %lu")
    gc_options = ["-ffunction-sections", "-Wl,--gc-sections"]
    project.run_compiler("-O1", f'-DFORMAT="{text_format}"', *gc_options, "a.c", "-o", "program")
    # Every CPU that lacks one or two bits.
    pairs = itertools.combinations_with_replacement(range(2 * width), 2)
    cpus = [divmod(4**width - 1 & ~(1 << a | 1 << b), 2**width) for a, b in pairs]
    output = project.run_program("program", input="".join(f"{a} {b}\n" for a, b in cpus)).stdout
    expected = [
        HostCpu(arch, feature_masks).clear_incomplete_features().feature_masks
        for feature_masks in cpus
    ]
    assert [tuple(map(int, line.split())) for line in output.splitlines()] == expected != cpus


@parametrize_toolchains(AARCH64_TOOLCHAINS)
@pytest.mark.parametrize(
    ("baseline", "target", "hidden_bit"),
    [
        ("armv8-a", "sve2+i8mm", "HWCAP2_SVEI8MM"),
        ("armv8-a+sve", "i8mm", "HWCAP2_SVEI8MM"),
        ("armv8-a+bf16", "sve", "HWCAP2_SVEBF16"),
    ],
)
def test_clone_does_not_run_without_the_sve_form_of_a_feature(
    project, baseline, target, hidden_bit
):
    project.write_file(
        "mask.c",
        """
        #include <asm/hwcap.h>
        #include <elf.h>
        unsigned long __real_getauxval(unsigned long);
        unsigned long __wrap_getauxval(unsigned long type) {
            return __real_getauxval(type) & ~(unsigned long)(type == AT_HWCAP2 ? HIDDEN_BIT : 0);
        }
        """,
    )
    flags = project.get_flags("--auto", target, "--keep-all")
    project.run_compiler(
        "-O2", f"-march={baseline}", "-c", project.write_file("a.c", TRACING_PROGRAM), *flags
    )
    for bit, expected in [("0", True), (hidden_bit, False)]:
        project.run_compiler(
            f"-DHIDDEN_BIT={bit}", "mask.c", "a.o", "-Wl,--wrap=getauxval", "-o", "program"
        )
        assert detect_clone_execution(project, "max") == [expected]
