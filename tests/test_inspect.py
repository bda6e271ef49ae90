"""`cloneprune inspect` on objects, archives, executables and shared libraries."""

import contextlib
import json
import random
import zipfile

import pytest

from cloneprune.binary.audit import audit_binary
from cloneprune.errors import ClonepruneError
from dispatch_tracing import KERNEL, get_binutils_command
from harness import ROOT, parametrize_toolchains, run_cloneprune, run_command

# `gains` has a new instruction on either architecture; `calls_gains` differs only in its callee.
SOURCE = """
    #ifdef __aarch64__
    #define CLONED __attribute__((target_clones("default", "lse")))
    #else
    #define CLONED __attribute__((target_clones("default", "popcnt")))
    #endif
    int puts(const char *);
    long total;
    CLONED long gains(long x) { return __builtin_popcountl(x) + __atomic_add_fetch(&total, x, 0); }
    CLONED long calls_gains(long x) { return gains(x) + 1; }
    CLONED long idle(long x) { puts("idle"); return total + x; }
    CLONED long calls_idle(long x) { return idle(x) + 1; }
    CLONED long recurses(long x) { return x > 1 ? recurses(x - 1) ^ idle(x) : puts("end"); }
    int main(void) { return 0; }
"""


def run_inspect(project, name, *options, **run_options):
    return run_cloneprune("inspect", name, *options, cwd=project.directory, **run_options)


def read_inspect_json(project, name, *options):
    return json.loads(run_inspect(project, name, "--json", *options).stdout)


def find_identical_versions(project, name, *options):
    """Map each multiversioned function in `name` to the `same_as` field of its last version."""
    version_sets = read_inspect_json(project, name, *options)["families"]
    return {
        version_set["name"]: version_set["versions"][-1]["same_as"] for version_set in version_sets
    }


@parametrize_toolchains(["x86-12", "a64-15"])
@pytest.mark.parametrize(
    "options", ["-c", "-c -ffunction-sections", "-fPIC -shared", "-fno-pie -no-pie"]
)
def test_same_code_is_found_at_any_address(project, options):
    project.run_compiler("-O2", *options.split(), project.write_file("a.c", SOURCE), "-o", "binary")
    # On AArch64 both versions call the dispatcher.
    through_callee = None if project.toolchain.arch == "x86-64" else "default"
    expected = dict.fromkeys(["idle", "calls_idle", "recurses"], "default")
    assert find_identical_versions(project, "binary") == {
        **expected,
        "gains": None,
        "calls_gains": through_callee,
    }


def test_sizes_agree_with_the_symbol_table(project):
    project.run_compiler("-O2", "-c", project.write_file("a.c", SOURCE))
    sizes = {name: entry["st_size"] for name, entry in project.read_symbols("a.o").items()}
    totals = read_inspect_json(project, "a.o")["totals"]
    for total, suffix in (("variant_bytes", ".popcnt"), ("dispatch_bytes", ".resolver")):
        assert totals[total] == sum(size for name, size in sizes.items() if name.endswith(suffix))
    text = run_inspect(project, "a.o").stdout
    assert "5 clone families" in text and "3 of them the same code" in text


def test_equal_bytes_that_call_different_functions_differ(project):
    # Both callers have the same displacement to their callees, so the call encodings are equal.
    source = ".text\n"
    for suffix, value in (("default", 1), ("avx2", 2)):
        for name, code in (
            (f"g.{suffix}", f"mov ${value}, %eax"),
            (f"f.{suffix}", f"call g.{suffix}"),
        ):
            source += f".type {name}, @function\n{name}: {code}; ret\n.size {name}, . - {name}\n"
    project.run_compiler("-c", project.write_file("a.s", source))
    assert find_identical_versions(project, "a.o") == {"f": None, "g": None}


@pytest.mark.parametrize("options", ["-c", "-fPIC -shared", "-c -fno-pie"])
def test_jump_tables_are_compared_by_their_entries(project, options):
    def generate_version(name, target, order):
        cases = "".join(f"case {n}: return step{k}(x);" for k, n in enumerate(order))
        body = f"switch (x) {{ {cases} }} return 0;"
        return f'[[gnu::target("{target}")]] int {name}(int x) {{ {body} }}'

    source = "".join(f"int step{k}(int);" for k in range(6))
    for name, order in (("same", "012345"), ("swapped", "013245")):
        source += generate_version(name, "default", "012345") + generate_version(
            name, "popcnt", order
        )
    project.run_compiler(
        "-O1", *options.split(), project.write_file("a.cpp", source), "-o", "binary"
    )
    assert find_identical_versions(project, "binary") == {
        "same(int)": "default",
        "swapped(int)": None,
    }


@pytest.mark.parametrize("mode", ["rc", "rcT"])
def test_archive_members_and_static_functions_are_listed_separately(project, mode):
    names = ['a "long" <name> for a member é', "b"]
    for index, name in enumerate(names):
        source = "static IDLE int größe(int x) { return x + 1; }"
        source += f"int use{index}(int x) {{ return größe(x); }}"
        project.run_compiler("-O2", "-fPIC", "-c", project.write_file(f"{name}.cpp", source))
    objects = [f"{name}.o" for name in names]
    run_command("ar", mode, "lib.a", *objects, "b.cpp", cwd=project.directory)
    project.run_compiler("-shared", *objects, "-o", "lib.so")
    for binary, extension in (("lib.a", ".o"), ("lib.so", ".cpp")):
        names_and_origins = [
            (version_set["name"], version_set["origin"])
            for version_set in read_inspect_json(project, binary)["families"]
        ]
        assert names_and_origins == [("größe(int)", name + extension) for name in names]
    assert "skipped b.cpp: not an ELF file" in run_inspect(project, "lib.a").stdout


@parametrize_toolchains(["x86-12", "a64-15"])
def test_automatic_clones_show_their_entry_test(project):
    source = "void square(int *a) { for (int i = 0; i < 4096; i++) a[i] *= a[i]; }"
    project.run_compiler(
        "-O3", "-c", project.write_file("a.c", source), *project.get_auto_flags("--keep-all")
    )
    result = read_inspect_json(project, "a.o")
    (version_set,) = result["families"]
    assert version_set["dispatch"] == "entry test" and result["totals"]["dispatch_bytes"] > 0
    assert [version["symbol"] for version in version_set["versions"]] == [
        "square",
        "square" + project.wide_suffix,
    ]


def test_thin_archive_that_contains_a_regular_archive(project):
    for name in ("first", "a member with a long name", "loose"):
        project.run_compiler(
            "-O2", "-c", project.write_file(f"{name}.c", "IDLE int f(int x) { return x; }")
        )
    (project.directory / "sub").mkdir()
    run_command(
        "ar", "rc", "sub/inner.a", "first.o", "a member with a long name.o", cwd=project.directory
    )
    run_command("ar", "rcT", "thin.a", "sub/inner.a", "loose.o", cwd=project.directory)
    assert [
        version_set["origin"] for version_set in read_inspect_json(project, "thin.a")["families"]
    ] == [
        "loose.o",
        "sub/inner.a(a member with a long name.o)",
        "sub/inner.a(first.o)",
    ]
    project.write_file("sub/inner.a", "replaced")
    assert "no longer an ordinary archive" in run_inspect(project, "thin.a", check=False).stderr


@parametrize_toolchains(["x86-12", "x86-16"])
def test_multi_feature_version_is_found_in_any_feature_order(project):
    targets = ["default", "sse4.1,sha", "sse4.2,xsave", "arch=znver2"]
    source = "".join(
        f'[[gnu::target("{target}")]] int f() {{ return {len(target)}; }}' for target in targets
    )
    project.run_compiler(
        "-O2", "-c", project.write_file("a.cpp", source + "int g() { return f(); }")
    )
    (version_set,) = read_inspect_json(project, "a.o")["families"]
    assert len(version_set["versions"]) == len(targets)
    assert any(version["suffix"].startswith("sha_sse4") for version in version_set["versions"])


def test_variant_that_shares_a_body_takes_no_bytes(project):
    source = ".text\n"
    for names, code in [
        (["f.default"], "nop; ret"),
        (["f.bmi2", "f.avx2"], "nop; ret"),
        (["f.bmi2.cold"], "ud2; ud2"),
    ]:
        source += "".join(f".type {name}, @function\n{name}:\n" for name in names) + f"{code}\n"
        source += "".join(f".size {name}, . - {name}\n" for name in names)
    project.run_compiler("-c", project.write_file("a.s", source))
    totals = read_inspect_json(project, "a.o")["totals"]
    assert (totals["variants"], totals["variant_bytes"], totals["shared_variants"]) == (1, 6, 1)
    assert "shares the body of avx2" in run_inspect(project, "a.o").stdout


@parametrize_toolchains(["x86-12", "a64-15"])
def test_stripped_library_and_wheel_report_their_targets(project):
    is_x86 = project.toolchain.arch == "x86-64"
    targets = ["x86-64-v3", "x86-64-v4"] if is_x86 else ["dotprod", "sve2+i8mm"]
    for name, target in zip("ab", targets, strict=True):
        source = project.write_file(f"{name}.c", KERNEL.replace("add", f"add_{name}"))
        project.run_compiler(
            "-O3", "-fPIC", "-c", source, *project.get_flags("--auto", target, "--keep-all")
        )
    project.run_compiler("-shared", "a.o", "b.o", "-o", "lib.so")
    # These are the options with which Debian strips a shared library.
    strip_options = ["--strip-unneeded", "--remove-section=.comment", "--remove-section=.note"]
    run_command(
        get_binutils_command(project, "strip"), *strip_options, project.directory / "lib.so"
    )
    run_command("ar", "rc", "lib.a", "a.o", cwd=project.directory)
    with zipfile.ZipFile(project.directory / "a.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        for name in ("a.c", "lib.so", "lib.a"):
            wheel.write(project.directory / name, f"package/{name}")
    for name in ("lib.so", "a.whl"):
        assert read_inspect_json(project, name)["targets"] == targets
        assert f"Automatic clones for {', '.join(targets)}" in run_inspect(project, name).stdout
    assert [
        version_set["origin"] for version_set in read_inspect_json(project, "a.whl")["families"]
    ] == ["package/lib.a(a.o)"]
    contents, rng = (project.directory / "a.whl").read_bytes(), random.Random(1)
    error_count = 0
    for _ in range(60):
        corrupted = bytearray(contents)
        # The ZIP central directory, at the end of the file, has most of the fields.
        corrupted[-rng.randrange(1, rng.choice([250, len(contents)]))] ^= 1 << rng.randrange(8)
        (project.directory / "damaged.whl").write_bytes(corrupted)
        try:
            audit_binary(str(project.directory / "damaged.whl"), None)
        except ClonepruneError:
            error_count += 1
    assert 0 < error_count < 60


def test_stripped_binary_needs_its_own_debug_file(project):
    project.run_compiler("-O2", "-Wl,--build-id", project.write_file("a.c", SOURCE), "-o", "whole")
    project.run_compiler("-O1", "-Wl,--build-id", "a.c", "-o", "other")
    run_command("objcopy", "--only-keep-debug", "whole", "debug", cwd=project.directory)
    run_command("strip", "whole", "-o", "stripped", cwd=project.directory)
    assert read_inspect_json(project, "stripped", "--symbols", "debug") == read_inspect_json(
        project, "whole"
    )
    for arguments, message in (
        (["stripped"], "stripped: stripped, so any clones in it have no names"),
        (["stripped", "--symbols", "other"], "not the debug file"),
        (["debug"], "lacks its code"),
    ):
        process = run_inspect(project, *arguments, check=False)
        assert process.returncode == 2 and message in process.stderr


def test_unsupported_files_get_an_error_message(project):
    project.run_compiler("-c", "-flto", project.write_file("a.c", SOURCE), "-o", "lto.o")
    project.run_compiler("-c", "-m32", project.write_file("b.c", "int b;"))
    project.write_file("empty", "")
    (project.directory / "cut.o").write_bytes((project.directory / "lto.o").read_bytes()[:200])
    for name, message in {
        "a.c": "not an ELF file",
        "empty": "not an ELF file",
        "lto.o": "-flto",
        "b.o": "not for x86-64 or AArch64",
        "cut.o": "cut short",
        "missing": "does not exist",
        ".": "is not a file",
    }.items():
        process = run_inspect(project, name, check=False)
        assert process.returncode == 2 and message in process.stderr, name


def test_random_corruption_gives_a_result_or_an_error_message(project):
    project.run_compiler("-O2", "-c", ROOT / "test_clone" / "mixer.c")
    contents, rng = (project.directory / "mixer.o").read_bytes(), random.Random(1)
    iteration_count, parsed_count = 200, 0
    for _ in range(iteration_count):
        corrupted = bytearray(contents)
        for index in rng.sample(range(len(contents)), 12):
            corrupted[index] = rng.randrange(256)
        (project.directory / "damaged.o").write_bytes(corrupted)
        with contextlib.suppress(ClonepruneError):
            parsed_count += bool(
                audit_binary(str(project.directory / "damaged.o"), None).version_sets
            )
    assert 0 < parsed_count < iteration_count
