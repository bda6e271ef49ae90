"""cloneprune works when installed with pipx, outside the checkout.

Building the plugin is slow, so the tests share two installations and one compile of it.
"""

import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ci.cache import CACHE
from ci.toolchains import TOOLCHAINS
from harness import ROOT, parse_dump, run_command
from recipes import (
    C_PROJECT,
    CACHE_BYTECODE,
    KERNEL,
    OUTPUT,
    list_clone_symbols,
    read_recipes,
    write_files,
)

GCC = TOOLCHAINS["x86-12"].cc
SPECIAL_PATH_NAME = "a b=c"
SOURCE = """
__attribute__((target_clones("default", "popcnt"))) int add(int a, int b) { return a + b; }
__attribute__((target_clones("default", "popcnt"))) int bits(int a) {
  return __builtin_popcount(a);
}
int main(int count, char **words) { return add(count, 2) != 3 || bits(count) != 1; }
"""
# The host compiler. It logs each compile of the plugin, performs the first one, and answers the
# others with that object. Links are always real, and use a static libstdc++, as manylinux does.
HOST_COMPILER = """#!/bin/sh
case " $* " in *" -c "*) ;; *) exec g++ -static-libstdc++ "$@";; esac
echo >>"$0.log"
for output; do :; done
if test -f "$0.o"; then cp "$0.o" "$output"; else g++ "$@" -Werror && cp "$output" "$0.o"; fi
"""

# Under xdist with --dist loadgroup, this keeps the shared installations in one worker.
pytestmark = pytest.mark.xdist_group("install")


class Installation:
    """An installation by pipx, with a private home directory and plugin cache."""

    def __init__(self, directory, requirement, host_compiler):
        self.host_compiler = host_compiler
        self.directory = directory
        self.bin = directory / "bin"
        self.cache = directory / "cache"
        environment = {
            "PIPX_HOME": str(directory / "pipx"),
            "PIPX_BIN_DIR": str(self.bin),
            "PIPX_MAN_DIR": str(directory / "man"),
            "PIPX_SHARED_LIBS": str(CACHE / "tools" / "pipx-shared"),
            "PYTHONPATH": "",
            "PIP_COMPILE": "0",
            **CACHE_BYTECODE,
        }
        pipx = [sys.executable, "-m", "pipx", "install", "--python", sys.executable]
        run_command(*pipx, requirement, env=environment)
        (self.package,) = directory.glob("pipx/venvs/cloneprune/lib/*/site-packages/cloneprune")
        (directory / "home").mkdir()

    def build_environment(self, **overrides):
        return {
            "PATH": f"{self.bin}:{os.environ['PATH']}",
            "HOME": str(self.directory / "home"),
            "CC": GCC,
            "CLONEPRUNE_CACHE": str(self.cache),
            "CLONEPRUNE_HOST_CXX": str(self.host_compiler),
            "XDG_CACHE_HOME": "",
            "PYTHONPATH": "",
            **CACHE_BYTECODE,
            **overrides,
        }

    def run_shell(self, script, directory, check=True, **overrides):
        return run_command(
            "sh", "-ec", script, cwd=directory, env=self.build_environment(**overrides), check=check
        )

    def assert_prunes(self, project, options, **overrides):
        project.write_file("demo.c", SOURCE)
        script = f"$CC -O2 $(cloneprune flags {options}) demo.c -o demo"
        assert self.run_shell(script, project.directory, **overrides).stderr == ""
        symbols = project.read_symbols("demo")
        assert "bits.popcnt" in symbols and "add.popcnt" not in symbols
        project.run_program("demo")


@pytest.fixture(scope="module")
def host_compiler(tmp_path_factory):
    path = tmp_path_factory.mktemp("host") / "host-g++"
    path.write_text(HOST_COMPILER)
    path.chmod(0o755)
    return path


@pytest.fixture(scope="module")
def wheel_installation(tmp_path_factory, host_compiler):
    """An installation from a wheel. Its path and its cache path contain a space and "="."""
    directory = tmp_path_factory.mktemp("wheel") / SPECIAL_PATH_NAME
    # Without --wheel, the wheel is built from the source archive, which tests that too.
    run_command(sys.executable, "-m", "build", "--no-isolation", "--outdir", directory, ROOT)
    installation = Installation(directory, *directory.glob("*.whl"), host_compiler)
    installation.first_use = build_first_plugin(installation, tmp_path_factory.mktemp("assembler"))
    return installation


def build_first_plugin(installation, assembler_directory):
    """Run `cloneprune flags` 16 times at once; return the results and the plugin's compile count.

    They name g++ with code generation options, and find an assembler that is removed afterwards.
    """
    assembler = assembler_directory / "as"
    assembler.write_text(f'#!/bin/sh\nexec {shutil.which("as")} "$@"\n')
    assembler.chmod(0o755)
    env = os.environ | installation.build_environment()
    env["PATH"] = f"{assembler_directory}:{env['PATH']}"
    compiler = f"{TOOLCHAINS['x86-12'].cxx} -g -flto -fsanitize=address -masm=intel -std=c++11"
    command = [installation.bin / "cloneprune", "flags", "--cc", compiler]
    processes = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE) for _ in range(16)]
    results = [(process.communicate()[0], process.returncode) for process in processes]
    assembler.unlink()
    return results, installation.host_compiler.with_suffix(".log").read_text().count("\n")


@pytest.fixture(scope="module")
def git_installation(tmp_path_factory, wheel_installation):
    """An installation from a temporary Git repository that contains the working tree."""
    directory = tmp_path_factory.mktemp("git")
    git = ["git", "--git-dir", directory / "repository.git"]
    run_command(*git, "init", "--bare")
    git += ["--work-tree", ROOT, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run_command(*git, "add", ".", cwd=ROOT)
    run_command(*git, "commit", "--no-gpg-sign", "--message", "Add everything", cwd=ROOT)
    # A plugin's cache key covers its sources, so it is a hit only if both installations have them.
    shutil.copytree(wheel_installation.cache, directory / "cache", symlinks=True)
    url = f"git+file://{directory}/repository.git"
    return Installation(directory, url, wheel_installation.host_compiler)


def test_sixteen_concurrent_first_invocations_build_once(wheel_installation):
    results, compile_count = wheel_installation.first_use
    ((_, exit_status),) = set(results)
    assert (exit_status, compile_count) == (0, 1)


def test_pruning_works_after_the_initial_assembler_is_removed(wheel_installation, project):
    assert not is_plugin_cache_miss(wheel_installation, project)
    wheel_installation.assert_prunes(project, "--prune")


def test_wheel_gives_verdicts(wheel_installation, project):
    project.write_file("demo.c", SOURCE)
    wheel_installation.run_shell("$CC -O2 $(cloneprune flags --dump) -c demo.c", project.directory)
    (dump,) = project.directory.glob("*.cloneprune")
    verdicts = {symbol: verdict for symbol, (verdict, _) in parse_dump(dump.read_text()).items()}
    assert verdicts == {"add.popcnt": "PRUNE", "bits.popcnt": "NOPRUNE"}


def test_report_and_plan_paths_may_contain_spaces_and_equals_signs(wheel_installation, project):
    reports, plan = (
        shlex.quote(f"{SPECIAL_PATH_NAME}/reports"),
        shlex.quote(f"{SPECIAL_PATH_NAME}/{SPECIAL_PATH_NAME}.plan"),
    )
    wheel_installation.assert_prunes(project, f"--prune --report {reports}")
    assert (
        "add"
        in wheel_installation.run_shell(f"cloneprune report {reports}", project.directory).stdout
    )
    wheel_installation.run_shell(f"cloneprune plan {reports} >{plan}", project.directory)
    wheel_installation.assert_prunes(project, f"--plan {plan}")


def test_prebuilt_plugin_needs_no_writable_home(wheel_installation, project):
    # Root ignores directory permissions, but cannot write to /proc/self.
    read_only = {"HOME": "/proc/self", "CLONEPRUNE_CACHE": ""}
    process = wheel_installation.run_shell(
        "cloneprune flags", project.directory, check=False, **read_only
    )
    assert process.returncode and "build-plugin" in process.stderr
    directory = shlex.quote(SPECIAL_PATH_NAME)
    wheel_installation.run_shell(
        f"cloneprune build-plugin {directory}", project.directory, **read_only
    )
    wheel_installation.assert_prunes(
        project, f"--prune --plugin {directory}/cloneprune.so", **read_only
    )


def test_upgraded_compiler_gets_a_new_plugin(wheel_installation, project):
    cc1 = Path(
        shutil.copy(run_command(GCC, "-print-prog-name=cc1").stdout.strip(), project.directory)
    )
    compiler = {"CC": f"{GCC} -B{project.directory}/"}
    wheel_installation.assert_prunes(project, "--prune", **compiler)
    with cc1.open("ab") as file:
        file.write(b"upgraded")
    assert is_plugin_cache_miss(wheel_installation, project, **compiler)


def test_second_installation_shares_the_plugin_and_can_be_removed(wheel_installation, project):
    wheel_installation.assert_prunes(project, "--prune")
    copy = shutil.copytree(wheel_installation.package, project.directory / "elsewhere/cloneprune")
    assert not is_plugin_cache_miss(wheel_installation, project, PYTHONPATH=str(copy.parent))
    shutil.rmtree(copy)
    wheel_installation.assert_prunes(project, "--prune")
    script = (
        "$CC -O2 $(cloneprune flags | cut -d' ' -f1) -fplugin-arg-cloneprune-dump=dump -c demo.c"
    )
    wheel_installation.run_shell(script, project.directory)
    assert parse_dump((project.directory / "dump").read_text())["add.popcnt"][0] == "PRUNE"


@pytest.mark.parametrize("fixture_name", ["wheel_installation", "git_installation"])
def test_installation_runs_a_build(request, fixture_name, project):
    project.write_file("kernel.c", KERNEL)
    script = "cloneprune run --auto x86-64-v3 -- $CC -O2 -c kernel.c"
    process = request.getfixturevalue(fixture_name).run_shell(script, project.directory)
    assert process.stderr.startswith("cloneprune: 1 file compiled, 1 clone kept")
    assert list_clone_symbols(project, "kernel.o")


def test_upgrade_rebuilds_the_plugin_and_evicts_stale_cache_entries(git_installation, project):
    before = git_installation.run_shell("cloneprune flags", project.directory).stdout.split()[0]
    assert not is_plugin_cache_miss(git_installation, project)
    with (git_installation.package / "plugin/plugin.cc").open("a") as source:
        source.write("// Upgraded.\n")
    old_timestamps = (time.time() - 100 * 24 * 60 * 60,) * 2
    entry = Path(before.removeprefix("-fplugin=")).parent
    unused, loaded = (
        shutil.copytree(entry, git_installation.cache / name, symlinks=True)
        for name in ("old", "loaded")
    )
    (unrelated := git_installation.cache / "notes").mkdir()
    for path in (*unused.glob("*.*"), unused, loaded, unrelated):
        os.utime(path, old_timestamps)

    git_installation.assert_prunes(project, "--prune")
    assert (
        git_installation.run_shell("cloneprune flags", project.directory).stdout.split()[0]
        != before
    )
    assert [path.exists() for path in (unused, entry, loaded, unrelated)] == [
        False,
        True,
        True,
        True,
    ]


def test_plugin_built_through_gxx_with_options_and_static_libstdcxx_works_for_c(
    wheel_installation, project
):
    assert not is_plugin_cache_miss(wheel_installation, project)
    project.write_file("a.c", "int main(void) { return 0; }")
    script = "$CC -O2 a.c -o program $(cloneprune flags --auto x86-64-v3 --keep-all)"
    wheel_installation.run_shell(script, project.directory)
    assert "main.arch_x86_64_v3" in project.read_symbols("program")
    project.run_on_all_cpus("program")


def test_build_farm_needs_only_the_plugin_and_the_plan(wheel_installation, project):
    write_files(project, C_PROJECT)
    plan_script, build_script = read_recipes("build-systems.md")["Build farms"]
    wheel_installation.run_shell(plan_script, project.directory, MAKEFLAGS="")
    expected_clones = list_clone_symbols(project)
    # Any use of the backend would now fail, with a warning.
    without_python = build_script.replace(".so", ".so -fplugin-arg-cloneprune-python=/nowhere")
    script = f"rm -r *.o demo reports\n{without_python}"
    assert wheel_installation.run_shell(script, project.directory, MAKEFLAGS="").stderr == ""
    assert expected_clones and list_clone_symbols(project) == expected_clones
    assert project.run_on_all_cpus("demo") == OUTPUT


def is_plugin_cache_miss(installation, project, **overrides):
    """Return whether `cloneprune flags` tries to build the plugin, without building it."""
    overrides["CLONEPRUNE_HOST_CXX"] = "no-such-compiler"
    process = installation.run_shell(
        "cloneprune flags", project.directory, check=False, **overrides
    )
    return "CLONEPRUNE_HOST_CXX" in process.stderr
