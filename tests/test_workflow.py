"""The GitHub Actions workflow is valid, and its matrix has every toolchain."""

import re

from ci.toolchains import OTHER_TOOLCHAINS, TOOLCHAINS
from ci.tools import find_tool
from harness import ROOT, run_command

WORKFLOW = ROOT / ".github/workflows/test.yml"


def test_actionlint_accepts_the_workflow():
    process = run_command(find_tool("actionlint"), WORKFLOW, check=False)
    assert (process.returncode, process.stdout) == (0, "")


def test_each_toolchain_is_selected_by_exactly_one_job():
    text = WORKFLOW.read_text()
    listed = re.search(r"toolchain: \[(.*)\]", text)[1].split(", ")
    assert {*listed, "x86-12"} == TOOLCHAINS.keys() - OTHER_TOOLCHAINS.keys()
    assert f"selection: not ({' or '.join(listed)})" in text
