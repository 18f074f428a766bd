"""Reading files: telling their kinds apart, folded text, and merging."""

import pytest
from harness import ROOT, parse_folded

FOLDED = """\
Web Content;[incomplete];[libx.so+0x1f0] 3
app;main;operator new 10000000000
app;main;read;vfs_read_[k] 2
"""


def test_folded_text_round_trips(bpfprof):
    assert bpfprof.folded("-i", "-", input=FOLDED) == parse_folded(FOLDED)
    assert not list(bpfprof.dir.glob("*.data*"))


def test_a_long_pipe_goes_through_a_temporary_file(bpfprof):
    copies = 100_000
    expected = {stack: count * copies for stack, count in parse_folded(FOLDED).items()}
    assert len(FOLDED) * copies > 8 << 20
    assert bpfprof.folded("-i", "-", input=FOLDED * copies) == expected

    failed = bpfprof.execute("env", "TMPDIR=absent", bpfprof.program(), "-i", "-",
                             input=FOLDED * copies, status=1)
    assert "cannot keep a copy in absent" in failed.stderr


def test_untidy_folded_text_gives_the_same_report(bpfprof):
    untidy = ("\ufeff\n" + FOLDED).replace("\n", "\r\n\r\n")
    (bpfprof.dir / "with space.txt").write_bytes(untidy.encode())
    assert bpfprof.json("-i", "with space.txt") == bpfprof.json("-i", "-", input=FOLDED)


def test_files_of_different_kinds_are_merged_and_saved(bpfprof):
    (bpfprof.dir / "a.folded").write_text(FOLDED)
    bpfprof.run("-q", "-i", "a.folded", "-o", "b.data")
    bpfprof.run("-q", "-i", "a.folded", "-i", "b.data", "-i", "-", "-o", "b.data", input=FOLDED)
    assert bpfprof.folded("-i", "b.data") == parse_folded(FOLDED * 3)
    assert bpfprof.folded("-i", "b.data.old") == parse_folded(FOLDED)


@pytest.mark.parametrize("contents, cause", [
    (b"", "it is empty"),
    (b"\x7fELF\x02\x01\0\0 1", "not a saved profile"),
    (b"a;b 1\nwhat\n", "line 2"),
    (b"\x89BPFPROF\x01", "truncated"),
])
def test_a_bad_file_gets_one_line_with_its_name(bpfprof, contents, cause):
    (bpfprof.dir / "bad").write_bytes(contents)
    (line,) = bpfprof.run("-i", "bad", status=1).stderr.splitlines()
    assert "bad: " in line and cause in line


@pytest.mark.parametrize("path, cause", [
    (".", "directory"), ("/dev/zero", "device"), ("absent", "No such file")])
def test_what_is_not_a_file_is_refused(bpfprof, path, cause):
    assert cause in bpfprof.run("-i", path, status=1).stderr


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_each_version_opens_whole(bpfprof, version):
    saved = ROOT / f"tests/e2e/data/version-{version}.profile"
    stacks = parse_folded(saved.with_suffix(".folded").read_text())
    assert bpfprof.folded("-i", saved) == stacks
    assert bpfprof.json("-i", saved)["complete_stacks"] == stacks.total()
    assert "./branchy 1" in bpfprof.run("-i", saved, "--info").stdout

    branches = bpfprof.json("-i", saved, "--branch")
    assert branches["branch_source"] == "emulated"
    assert {"function": "five_trips", "trips": 5} in [
        {"function": loop["function"], "trips": round(loop["trips"])} for loop in branches["loops"]]
    assert any(block["file"].endswith("branchy.c") and block["first_line"]
               for block in branches["blocks"] if block["function"] == "step")
    assert "ret" in bpfprof.run("-i", saved, "--annotate=five_trips").stdout
