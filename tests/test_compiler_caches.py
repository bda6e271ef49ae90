"""No hit in ccache or sccache loses a report or returns an object from other settings."""

import json
import re
import shutil
import socket

import pytest

from ci.tools import find_tool
from cloneprune.toolchain.layout import PACKAGE
from harness import run_cloneprune
from recipes import KERNEL, MAIN, OUTPUT, list_clone_symbols, run_shell

AUTO = "--auto x86-64-v3"
with_run_and_flags = pytest.mark.parametrize("method", ["run", "flags"])
with_both_caches = pytest.mark.parametrize("cache", ["ccache", "sccache"], indirect=True)


class CompilerCache:
    """An empty cache in the directory of `project`."""

    def __init__(self, project, name):
        self.project, self.name = project, name
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        self.variables = {
            "SCCACHE_DIR": str(project.directory / "sccache"),
            "SCCACHE_CONF": "/dev/null",
            "SCCACHE_SERVER_PORT": str(port),
            "SCCACHE_IDLE_TIMEOUT": "60",
        }

    def run_shell(self, script, **variables):
        return run_shell(self.project, script, **self.variables, **variables)

    def count_hits(self):
        if self.name == "sccache":
            statistics = json.loads(self.run_shell("sccache --show-stats --stats-format=json"))
            return sum(statistics["stats"]["cache_hits"]["counts"].values())
        counts = re.findall(r"(?m)^\w+_cache_hit\t(\d+)", self.run_shell("ccache --print-stats"))
        return sum(map(int, counts))

    def compile_kernel(self, method=None, options="", **variables):
        """Compile kernel.c plainly or by `method`, and return whether the cache had a hit."""
        compiler = self.project.toolchain.cc
        command = f"env {self.name} {compiler} -O2 -c kernel.c -o kernel.o"
        if method == "run":
            command = f"cloneprune run {options} -- {command}"
        elif method == "flags":
            command += f" $(cloneprune flags --cc {compiler} {options})"
        hit_count = self.count_hits()
        self.run_shell(f"rm -f kernel.o\n{command}", **variables)
        return self.count_hits() > hit_count

    def has_clones(self):
        return bool(list_clone_symbols(self.project, "kernel.o"))


@pytest.fixture
def cache(request, project):
    project.write_file("kernel.c", KERNEL)
    cache = CompilerCache(project, request.param)
    if cache.name == "sccache":
        (project.directory / "bin").mkdir()
        (project.directory / "bin/sccache").symlink_to(find_tool("sccache"))
        # The server must not keep the settings of the run that starts it.
        cache.run_shell(f"cloneprune run {AUTO} -- sccache --start-server")
        request.addfinalizer(lambda: cache.run_shell("sccache --stop-server"))
    return cache


@with_both_caches
@with_run_and_flags
def test_plain_and_multiversioned_builds_hit_only_their_own_entries(cache, method):
    objects = []
    for is_hit in (False, True):
        for arguments in ((), (method, AUTO)):
            assert cache.compile_kernel(*arguments) == is_hit
            assert cache.has_clones() == bool(arguments)
            objects.append((cache.project.directory / "kernel.o").read_bytes())
    assert objects[:2] == objects[2:]
    assert not cache.compile_kernel(method, f"{AUTO} --drop scale")
    assert not cache.has_clones()


@pytest.mark.parametrize(
    ("cache", "method"),
    [("ccache", "run"), ("sccache", "run"), ("ccache", "flags")],
    indirect=["cache"],
)
def test_edited_plan_misses(cache, method):
    cache.compile_kernel(method, f"{AUTO} --report reports")
    text = run_cloneprune("plan", cache.project.directory / "reports").stdout
    cache.project.write_file("plan", text)
    assert [cache.compile_kernel(method, "--plan plan") for _ in range(2)] == [False, True]
    assert cache.has_clones()
    cache.project.write_file("plan", re.sub(r"(?m)^\s*clone .*\n", "", text))
    assert not cache.compile_kernel(method, "--plan plan")
    assert not cache.has_clones()


@with_run_and_flags
@pytest.mark.parametrize(
    ("cache", "option", "output"),
    [
        ("ccache", "--dump", "kernel*.cloneprune"),
        ("ccache", "--report reports", "reports/kernel*"),
        ("sccache", "--report reports", "reports/kernel*"),
    ],
    indirect=["cache"],
)
def test_every_build_writes_its_report(cache, method, option, output):
    for _ in range(2):
        cache.compile_kernel(method, f"{AUTO} {option}")
        (output_path,) = cache.project.directory.glob(output)
        assert "scale.arch_x86_64_v3" in output_path.read_text()
        output_path.unlink()


@pytest.mark.parametrize("cache", ["ccache"], indirect=True)
@with_run_and_flags
def test_changed_backend_misses(cache, method):
    # With --plugin, the copied package does not have to build a plugin.
    options = f"{AUTO} --plugin {cache.project.get_flags()[0].removeprefix('-fplugin=')}"
    copy = shutil.copytree(PACKAGE, cache.project.directory / "upgraded/cloneprune")
    hits = [cache.compile_kernel(method, options, PYTHONPATH=str(copy.parent)) for _ in range(2)]
    with (copy / "backend.py").open("a") as backend:
        backend.write("# Changed.\n")
    hits.append(cache.compile_kernel(method, options, PYTHONPATH=str(copy.parent)))
    assert hits == [False, True, False]


@pytest.mark.parametrize("cache", ["ccache"], indirect=True)
def test_extra_files_in_the_ccache_configuration_stay_hashed(cache):
    extra_file = cache.project.write_file("extra", "first")
    cache.project.write_file("ccache/ccache.conf", f"extra_files_to_hash = {extra_file}\n")
    cache.compile_kernel("run", AUTO)
    extra_file.write_text("second")
    assert not cache.compile_kernel("run", AUTO)


@with_both_caches
def test_build_that_overwrites_the_cache_variables_shares_no_entry_with_a_plain_one(cache):
    cache.project.write_file("extra", "")
    command = (
        "env CCACHE_EXTRAFILES=extra SCCACHE_C_CUSTOM_CACHE_BUSTER=extra "
        f"{cache.name} gcc -O2 -c kernel.c"
    )
    for launcher in ("", f"cloneprune run {AUTO} --", ""):
        cache.run_shell(f"{launcher} {command}")
        assert cache.has_clones() == bool(launcher)


@pytest.mark.parametrize("cache", ["sccache"], indirect=True)
@pytest.mark.parametrize(
    ("project", "command"),
    [("x86-12", "{}"), ("x86-12", "sh -c '{}'"), ("a64-15", "make")],
    indirect=["project"],
)
def test_sccache_gets_the_plugin_however_it_is_started(cache, command):
    compile_command = f"sccache {cache.project.toolchain.cc} -O2 -c kernel.c"
    cache.project.write_file("Makefile", f"kernel.o:\n\t{compile_command}\n")
    cache.run_shell(f"cloneprune run {AUTO},sve2 -- {command.format(compile_command)}")
    assert cache.has_clones()


@pytest.mark.parametrize("cache", ["sccache"], indirect=True)
def test_meson_selects_sccache_and_gets_clones_and_reports(cache):
    project = cache.project
    project.write_file("main.c", MAIN)
    project.write_file(
        "meson.build", "project('demo', 'c')\nexecutable('demo', 'main.c', 'kernel.c')"
    )
    cache.run_shell("meson setup build --buildtype=release")
    assert "sccache" in (project.directory / "build/build.ninja").read_text()
    for name in ("first", "second"):
        cache.run_shell(
            f"ninja -C build clean\ncloneprune run {AUTO} --report {name} -- ninja -C build"
        )
        assert list_clone_symbols(project, "build/demo")
        assert len(list(project.directory.glob(f"{name}/*"))) == 2
    assert project.run_on_all_cpus("build/demo") == OUTPUT
