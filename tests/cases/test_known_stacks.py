"""Profiles small programs whose call stacks are known. docs/contributing.md has the format."""

import collections
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
from harness import TIMEOUT_S, read_line

HERE = Path(__file__).parent
CFLAGS = "-O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls"
MAIN = r"_start;(?:[^;]+;){1,3}main"
DEFAULTS = {"needs": ["gcc"], "probes": {}, "files": {}, "before_attach": "", "cleanup": "",
            "cpu_ms": 500, "share": 95, "also": {}, "min_samples": 350, "min_distinct": 1}


def shell(bpfprof, script, **options):
    return bpfprof.execute("sh", "-ec", script, env={"CFLAGS": CFLAGS}, **options)


def build(bpfprof, case):
    for tool in case["needs"]:
        if not shutil.which(tool):
            pytest.skip(f"needs {tool}")
    for feature, script in case["probes"].items():
        if shell(bpfprof, script, status=None).returncode:
            pytest.skip(f"needs {feature}")
    shutil.copytree(HERE / "src", bpfprof.dir, dirs_exist_ok=True)
    for name, text in case["files"].items():
        (bpfprof.dir / name).write_text(text, encoding="utf-8")
    shell(bpfprof, case["build"])


def innermost_child(pid):
    """Looks through wrappers such as unshare to the program that they started."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return innermost_child(int(children[0])) if children else pid


def record(bpfprof, case):
    if "launch" in case:
        bpfprof.run("-q", "--", *shlex.split(case["launch"]), env={"BURN_MS": str(case["cpu_ms"])})
        return
    target = bpfprof.spawn(*shlex.split(case["attach"]), env={"BURN_MS": str(TIMEOUT_S * 1000)})
    assert read_line(target.stdout) == "ready\n"
    shell(bpfprof, case["before_attach"])
    bpfprof.record_for(innermost_child(target.pid), case["cpu_ms"] / 1000)
    bpfprof.end(target)


def matching(pattern, stacks):
    """The stacks that fit. Kernel frames and [incomplete] count only if the pattern names them."""
    regex = re.compile(pattern.replace("<main>", MAIN))
    found = collections.Counter()
    for stack, count in stacks.items():
        seen = stack if r"_\[k\]" in pattern else re.sub(r"(;[^;]*_\[k\])+$", "", stack)
        if regex.fullmatch(seen) and ("incomplete" in pattern or ";[incomplete]" not in seen):
            found[stack] = count
    return found


@pytest.mark.parametrize("path", sorted(HERE.glob("*.toml")), ids=lambda path: path.stem)
def test_case(bpfprof, path):
    case = DEFAULTS | tomllib.loads(path.read_text(encoding="utf-8"))
    try:
        build(bpfprof, case)
        record(bpfprof, case)
        stacks = bpfprof.folded()
    finally:
        shell(bpfprof, case["cleanup"], status=None)

    good = matching(case["expect"], stacks)
    assert stacks.total() >= case["min_samples"]
    assert 100 * good.total() / stacks.total() >= case["share"], (stacks - good).most_common(3)
    assert len(good) >= case["min_distinct"]
    for pattern, share in case["also"].items():
        assert 100 * matching(pattern, good).total() / stacks.total() >= share, pattern
