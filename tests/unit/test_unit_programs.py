"""Runs each cmocka program once, and reports its tests one by one."""

import functools
import os
import re
import subprocess

import pytest
from harness import ROOT

SOURCES = sorted(ROOT.glob("tests/unit/*_test.c"))
CASES = [(source.stem, name) for source in SOURCES
         for name in re.findall(r"\bcmocka_unit_test\w*\(\s*(\w+)", source.read_text())]


@functools.cache
def run(program):
    return subprocess.run([ROOT / "build/unit" / program], cwd=ROOT, timeout=600, text=True,
                          errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          env=os.environ | {"CMOCKA_MESSAGE_OUTPUT": "TAP"})


@pytest.mark.parametrize("program, name", CASES)
def test_case(program, name):
    output = run(program).stdout
    if re.search(rf"ok \d+ # SKIP {name}$", output, re.MULTILINE):
        pytest.skip(f"{program} says why")
    assert re.search(rf"^ok \d+ - {name}$", output, re.MULTILINE), output


@pytest.mark.parametrize("program", [source.stem for source in SOURCES])
def test_exits_cleanly(program):
    """Sanitizers report leaks only at the exit."""
    assert run(program).returncode == 0, run(program).stdout
