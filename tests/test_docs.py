"""The commands in the docs work, and their links resolve.

Each page's shell blocks run in order in one shell. The only exceptions are `PAGES_TESTED_ELSEWHERE`,
the commands in `SUBSTITUTE_CHECKS`, `PLUGIN_BUILD_COMMAND`, and the README's commands that the
tutorial repeats.
"""

import argparse
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

import bench.__main__
import soak.__main__
from ci import debian
from ci.toolchains import TOOLCHAINS
from harness import CLONEPRUNE, ROOT, run_cloneprune, run_command, skip_unless_runnable

PAGES = {page.stem: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
SHELL_LANGUAGES = ("sh", "bash")
DATA_LANGUAGES = ("text", "dockerfile")
# test_build_systems.py and test_packaging.py run these, and fail if a page has an unknown recipe.
# Only the recipes that need Docker or that install a Python are not run there.
PAGES_TESTED_ELSEWHERE = ("build-systems", "packaging")
# Compiling the plugin is slow, and test_install.py covers it, so the cached plugin is copied instead.
PLUGIN_BUILD_COMMAND = "cloneprune build-plugin .\n"
# These pages show output that depends on neither timings nor the CPU.
PAGES_WITH_STABLE_OUTPUT = ("automatic", "reports", "verdicts")


class ArgumentsAccepted(Exception):
    pass


def check_make_targets(arguments):
    # With CC set, `make -n demo` does not run the recursive recipe that installs a compiler.
    assert run_command(*arguments, "-n", "CC=gcc", cwd=ROOT, env={"MAKEFLAGS": ""}).stdout


def check_module_arguments(arguments):
    """Run `python -m bench` or `python -m soak` until its parser has accepted the arguments."""
    parse_arguments = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser, module_arguments):
        parse_arguments(parser, module_arguments)
        raise ArgumentsAccepted

    module = {"bench": bench, "soak": soak}[arguments[2]]
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ArgumentsAccepted):
        patch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
        module.__main__.main(arguments[3:])


def check_debian_packages(arguments):
    """Install the packages as `make test` does, which needs no root."""
    debian.install_packages(arguments[3:])


# Commands that would take hours or need root, as patterns, with the check that replaces each.
SUBSTITUTE_CHECKS = {
    r"make (demo|test|lint|bench|soak)\b": check_make_targets,
    r"python -m (bench|soak)\b": check_module_arguments,
    r"sudo apt install ": check_debian_packages,
}


def extract_blocks(page, languages):
    blocks = re.findall(r"^ *```(.*)\n((?s:.*?))^ *```$", PAGES[page].read_text(), re.M)
    assert {language for language, _ in blocks} <= {*SHELL_LANGUAGES, *DATA_LANGUAGES}
    return [text for language, text in blocks if language in languages]


def build_script(page):
    """Return the commands of `page` to run, after checking those in `SUBSTITUTE_CHECKS`."""
    blocks = extract_blocks(page, SHELL_LANGUAGES)
    blocks = [block for block in blocks if page != "README" or PLUGIN_BUILD_COMMAND not in block]
    script = ""
    for line in "".join(blocks).replace("\\\n", "").splitlines(keepends=True):
        checks = [check for pattern, check in SUBSTITUTE_CHECKS.items() if re.match(pattern, line)]
        if checks:
            checks[0](shlex.split(line, comments=True))
        else:
            script += line
    return script


def copy_from_repository(destination, *names):
    ignore = shutil.ignore_patterns("__pycache__", "*.o", "*.d")
    for name in names:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, destination / name, ignore=ignore)
        else:
            shutil.copy(ROOT / name, destination)


def run_script(directory, script, **variables):
    path = f"{Path(CLONEPRUNE).parent}:{os.environ['PATH']}"
    env = {"PATH": path, "MAKEFLAGS": "", **variables}
    return run_command("sh", "-ec", script, cwd=directory, env=env, input="")


def list_error_lines(process):
    """Return the errors on stderr, since `sh -e` ignores a failure inside $(...)."""
    return [
        line
        for line in process.stderr.splitlines()
        if re.search("warning|error|Traceback|not found", line, re.I)
        # `--warn` is meant to print these.
        if "redundant" not in line
    ]


def normalize_output(text):
    """Ignore column widths and numbers, which change with every adjustment of the cost model."""
    return " ".join(re.sub(r"\b\d[\d,.]*", "0", text).split())


@pytest.mark.parametrize(
    "page", sorted(PAGES.keys() - {"README", "tutorial", *PAGES_TESTED_ELSEWHERE})
)
def test_commands_run_without_errors(tmp_path, page):
    script = build_script(page)
    if re.search("cloneprune (optimize|tune)", script):
        skip_unless_runnable("x86-64-v3")
    copy_from_repository(tmp_path, "test_clone")
    # No page but the tutorial, which has its own environment, may install a Python package.
    process = run_script(tmp_path / "test_clone", script, PIP_DRY_RUN="1")
    assert list_error_lines(process) == []
    if page in PAGES_WITH_STABLE_OUTPUT:
        output_lines = set(map(normalize_output, process.stdout.splitlines()))
        shown_lines = "".join(extract_blocks(page, ["text"])).splitlines()
        assert set(map(normalize_output, shown_lines)) - output_lines <= {"...", ""}


def test_readme_commands_run_here_or_in_the_tutorial(tmp_path):
    tutorial_commands = "".join(extract_blocks("tutorial", SHELL_LANGUAGES)).splitlines()
    commands = [line.partition("#")[0].strip() for line in build_script("README").splitlines()]
    script = "\n".join(command for command in commands if command not in tutorial_commands)
    copy_from_repository(tmp_path, "examples", "test_clone")
    process = run_script(tmp_path, script, PIP_DRY_RUN="1")
    assert list_error_lines(process) == []
    assert re.search(r"4 files compiled, [1-9]\d* clones kept", process.stderr)


def test_readme_loads_the_plugin_directly_and_dumps_both_verdicts(tmp_path):
    (block,) = [text for text in extract_blocks("README", ["sh"]) if PLUGIN_BUILD_COMMAND in text]
    plugin = run_cloneprune("flags").stdout.split()[0].removeprefix("-fplugin=")
    copy_from_repository(tmp_path, "test_clone/mixer.c")
    process = run_script(tmp_path, block.replace(PLUGIN_BUILD_COMMAND, f"cp {plugin} .\n"))
    assert process.stderr == ""
    assert "NOPRUNE: mix_into\n" in process.stdout and "\nPRUNE: clip\n" in process.stdout


@pytest.mark.parametrize("page", PAGES_TESTED_ELSEWHERE)
def test_recipes_are_valid_shell_syntax(page):
    run_command("sh", "-n", input="".join(extract_blocks(page, SHELL_LANGUAGES)))


def test_tutorial_ends_with_a_committed_plan_and_a_working_ci_check(tmp_path):
    skip_unless_runnable("x86-64-v3")
    sources = ("analysis", "plugin", "examples", "pyproject.toml", "README.md", "LICENSE")
    copy_from_repository(tmp_path / "cloneprune", *sources)
    (tmp_path / "gitconfig").write_text("[user]\nname = Reader\nemail = reader@example.org\n")
    process = run_script(
        tmp_path / "cloneprune",
        build_script("tutorial") + "command -v cloneprune\n",
        GIT_CONFIG_GLOBAL=str(tmp_path / "gitconfig"),
        PYTHONPATH="",
        PIP_COMPILE="0",
        # This hides pip's warnings about the machine's package indexes, but not its errors.
        PIP_QUIET="2",
    )

    print(process.stdout, process.stderr)
    assert process.stdout.endswith(f"{tmp_path}/cloneprune-venv/bin/cloneprune\n")
    assert float(re.search(r"([\d.]+)x as fast as the plain build", process.stdout)[1]) > 1.5
    plan = run_command("git", "show", "HEAD:retouch.plan", cwd=tmp_path / "retouch").stdout
    assert "\nclone remove_noise x86-64-v3 " in plan
    # Only the check after the edit fails, and the build after that still has the clone.
    compiler_error, _ = list_error_lines(process)
    assert "retouch.plan is out of date for filters.c" in compiler_error
    assert "stale entry for sharpen_edges (x86-64-v3): the options changed" in process.stderr
    _, final_output = process.stdout.split("The check failed.\n")
    assert re.search(r"^sharpen_edges +x86-64-v[34] ", final_output, re.M)


def test_misspelt_option_is_detected_although_the_compile_succeeds(tmp_path):
    shutil.copy(ROOT / "test_clone/mixer.c", tmp_path)
    process = run_script(tmp_path, "gcc -O2 $(cloneprune flags --prnue) -c mixer.c")
    (error_line,) = list_error_lines(process)
    assert "--prnue" in error_line


def test_substitute_checks_reject_wrong_commands():
    with pytest.raises(SystemExit):
        check_module_arguments(["python", "-m", "bench", "kernels", "--toolchain", "x86-1"])
    with pytest.raises(AssertionError, match="No rule to make target"):
        check_make_targets(["make", "test", "tset"])


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_link_targets_exist(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(("name", "arch"), [("x86-12", "x86"), ("a64-14", "aarch64")])
def test_example_shows_both_verdicts(tmp_path, name, arch):
    shutil.copytree(ROOT / "test_clone", tmp_path, dirs_exist_ok=True)
    output = run_script(tmp_path, f"make CC={TOOLCHAINS[name].cc} DUMP_ALL=1").stdout
    _, pruned, kept, mixer = output.split(f"== clone-test-{arch}-")
    assert "\nPRUNE: scale_samples\n" in pruned
    assert "\nNOPRUNE: scale_samples\n" in kept
    assert "\nPRUNE: clip\n" in mixer
    assert "\nNOPRUNE: mix_into\n" in mixer
    assert list(tmp_path.glob("*.optimized"))


def test_worked_record_is_what_the_plugin_writes(project):
    source, record = re.findall(
        r"^```text\n(.*?)^```", PAGES["architecture"].read_text(), re.M | re.S
    )
    project.write_file("a.c", source)
    project.run_compiler(
        "-O2", *project.get_flags("--report", project.directory / "reports"), "-c", "a.c"
    )
    (report,) = (project.directory / "reports").iterdir()
    expected = " ".join(re.sub("#.*", "", record).split())
    assert f"{expected} ==" in " ".join(report.read_text().split())
