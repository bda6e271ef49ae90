"""A clone never uses an ISA feature that an option, attribute or pragma disables for its function."""

import re

import pytest

from dispatch_tracing import get_binutils_command
from harness import AARCH64_TOOLCHAINS, X86_TOOLCHAINS, parametrize_toolchains, run_command

# This body can use several features: BMI2 for the shift, SIMD for the loop, LSE for the atomic.
BODY = """(int *restrict a, int *b, int *c, long *x, int n) {
    for (int i = 0; i < 1024; i++) a[i] = a[i] * b[i] ^ b[i] ^ c[i];
    *x = __builtin_popcountl(*x << n);
    __atomic_fetch_add(x, 1, __ATOMIC_RELAXED);
}
"""
# The regular expression that detects each feature in a disassembly.
FEATURE_PATTERNS = {
    "avx": r"\tv[a-z]+ ",
    "avx2": r"vpmulld .*[yz]mm",
    "avx512": r"zmm",
    "bmi2": r"shlx",
    "popcnt": r"popcnt ",
    "sha3": r"eor3\tv",
    "sve": r"\bz\d+\.",
    "lse": r"\t(ld|st)add",
}
# Each case is (disabling option, features that it must disable, a feature that must stay enabled).
X86_CASES = [
    ("no-avx", "avx avx2 avx512", "bmi2"),
    ("no-avx2", "avx2 avx512", "avx"),
    ("no-avx512f", "avx512", "avx2"),
    ("no-xsave", "avx", "bmi2"),
    ("no-ssse3", "avx", "bmi2"),
    ("no-bmi2", "bmi2", "avx512"),
    ("no-popcnt", "popcnt", "bmi2"),
    ("general-regs-only", "avx", "bmi2"),
]
AARCH64_CASES = [
    ("+nosha3", "sha3", "lse"),
    ("+nosha2", "sha3", "lse"),
    ("+nocrypto", "sha3", "lse"),
    ("+sha3+nocrypto", "sha3", "lse"),
    ("+nolse", "lse", "sha3"),
]
SVE_CASES = [("+nosve", "sve", "lse"), ("+nofp16", "sve", "lse"), ("+nosimd", "sve", "lse")]


def compile_and_detect_features(project, target, source, *options):
    project.write_file("a.c", source)
    flags = project.get_flags("--auto", target, "--keep-all")
    project.run_compiler("-O3", *options, "-c", "a.c", *flags)
    return detect_clone_features(project, "a.o")


def detect_clone_features(project, binary):
    """Map each function with an automatic clone in `binary` to the features that the clone uses."""
    disassembly = run_command(
        get_binutils_command(project, "objdump"), "-d", project.directory / binary
    ).stdout
    return {
        name: {feature for feature, pattern in FEATURE_PATTERNS.items() if re.search(pattern, code)}
        for name, code in re.findall(
            r"<(\w+)\.(?:arch|_M)\w+>:\n(.*?)(?:\n\n|\Z)", disassembly, re.S
        )
    }


def assert_source_disables_features(project, target, cases, neutral_option):
    source, expected = f"void free_to_use{BODY}", {}
    for index, (disabling_option, disabled, enabled) in enumerate(cases):
        forms = {
            "attribute": f'__attribute__((target("{disabling_option}"))) void NAME{BODY}',
            "second": f'__attribute__((target("{neutral_option}", "{disabling_option}"))) void NAME{BODY}',
            "declared": f'__attribute__((target("{disabling_option}"))) void NAME();\nvoid NAME{BODY}',
            "pragma": f'#pragma GCC push_options\n#pragma GCC target("{disabling_option}")\n'
            f"void NAME{BODY}#pragma GCC pop_options\n",
        }
        for form, text in forms.items():
            source += text.replace("NAME", f"{form}{index}")
            expected[f"{form}{index}"] = disabling_option, set(disabled.split()), enabled
    features = compile_and_detect_features(project, target, source, "-std=gnu17", "-fno-ipa-icf")
    for name, (disabling_option, disabled, enabled) in expected.items():
        assert disabled <= features["free_to_use"]
        assert not disabled & features[name] and enabled in features[name], (disabling_option, name)


@parametrize_toolchains(X86_TOOLCHAINS)
def test_x86_attributes_and_pragmas(project):
    assert_source_disables_features(project, "x86-64-v4", X86_CASES, "cld")


@parametrize_toolchains(AARCH64_TOOLCHAINS)
def test_aarch64_attributes_and_pragmas(project):
    assert_source_disables_features(project, "sha3+lse", AARCH64_CASES, "strict-align")
    assert_source_disables_features(project, "sve+lse", SVE_CASES, "strict-align")


@pytest.mark.parametrize(
    ("project", "target", "option", "disabled", "enabled"),
    [
        *(
            ("x86-12", "x86-64-v4", f"-m{disabling_option}", *expected)
            for disabling_option, *expected in X86_CASES
        ),
        *(
            ("x86-16", "x86-64-v4", f"-m{disabling_option}", *expected)
            for disabling_option, *expected in X86_CASES[:2]
        ),
        ("x86-12", "x86-64-v4", "-mno-sse4", "avx", "bmi2"),
        *(
            ("a64-15", "sha3+lse", f"-march=armv8-a{modifier}", *expected)
            for modifier, *expected in AARCH64_CASES
        ),
        ("a64-14", "sha3+lse", "-mcpu=cortex-a53+nocrypto", "sha3", "lse"),
        *(
            ("a64-14", "sve+lse", f"-march=armv8-a{disabling_option}", *expected)
            for disabling_option, *expected in SVE_CASES
        ),
    ],
    indirect=["project"],
)
def test_command_line_options_disable_features(project, target, option, disabled, enabled):
    features = compile_and_detect_features(project, target, f"void f{BODY}", option)["f"]
    assert not set(disabled.split()) & features and enabled in features


@parametrize_toolchains(["x86-14"])
def test_no_evex512_disables_zmm_registers(project):
    source = f'void f{BODY} __attribute__((target("no-evex512"))) void g{BODY}'
    features = compile_and_detect_features(project, "x86-64-v4", source, "-fno-ipa-icf")
    assert features["f"] - features["g"] == {"avx512"}


@pytest.mark.parametrize(
    ("project", "target", "option", "disabled", "enabled"),
    [
        ("x86-12", "x86-64-v4", "-mno-avx2", "avx2", "avx"),
        ("a64-15", "sve+lse", "-march=armv8-a+nosve", "sve", "lse"),
    ],
    indirect=["project"],
)
def test_per_file_option_disables_features_under_lto(project, target, option, disabled, enabled):
    flags = ["-O3", "-flto", "-fPIC", *project.get_flags("--auto", target, "--keep-all")]
    baseline = "-march=x86-64" if project.toolchain.arch == "x86-64" else "-march=armv8-a"
    project.run_compiler(*flags, baseline, "-c", project.write_file("f.c", f"void f{BODY}"))
    project.run_compiler(
        *flags, "-c", project.write_file("g.c", f"void g{BODY.replace('1024', '512')}"), option
    )
    project.run_compiler(*flags, "-shared", "f.o", "g.o", "-o", "lib.so", baseline)
    features = detect_clone_features(project, "lib.so")
    assert disabled in features["f"] - features["g"] and enabled in features["g"]


@parametrize_toolchains(["x86-12", "x86-16"])
def test_pragma_that_gcc_ignores_applies_only_to_clones(project):
    source = f"""
        #pragma GCC target("no-avx")
        [[gnu::target("default")]] int versioned() {{ return 0; }}
        [[gnu::target("avx2")]] int versioned() {{ return 1; }}
        IDLE int cloned() {{ return versioned(); }}
        template <int> struct Box {{ static void member{BODY} }};
        template struct Box<1>;
        #pragma GCC reset_options
        extern "C" void after{BODY.replace("1024", "512")}
    """
    project.write_file("a.cpp", source.replace("restrict", "__restrict"))
    arguments = ["-O3", "-Wall", "-Werror", "-c", "a.cpp"]
    project.run_compiler(*arguments, "-o", "plain.o")
    project.run_compiler(*arguments, *project.get_auto_flags("--keep-all"))
    assert project.read_symbols("plain.o").keys() <= project.read_symbols("a.o").keys()
    features = detect_clone_features(project, "a.o")
    assert "avx2" in features.pop("after")
    assert list(features.values()) == [{"bmi2", "popcnt"}]
