"""Reports on deep, varied stacks take little memory beyond that of the profile itself."""

import random
import subprocess

import pytest

STACKS, DEPTH = 2000, 1000

# A node of the profile's own stacks takes 8.
BYTES_PER_CALL = 8

REPORTS = ["", "--tree", "--callers=left", "--sort=function", "--branch-history", "--format=folded",
           "--format=json", "--tree --format=json --top=500",
           "--callers=leaf --format=csv --top=50", "-o out.svg", "-o out.html", "-o out.pb.gz"]


@pytest.fixture(name="maze")
def saved_maze(bpfprof):
    """Two million calls, of which no two stacks share more than a few."""
    choose = random.Random(1).choices
    text = bpfprof.dir / "maze.folded"
    text.write_text("".join(f"main;{';'.join(choose(('left', 'right'), k=DEPTH))};leaf 1\n"
                            for _ in range(STACKS)))
    bpfprof.run("-q", "-i", text, "-o", "maze.data")
    return "maze.data"


def peak_bytes(bpfprof, *args):
    bpfprof.execute("/usr/bin/time", "-f", "%M", "-o", "peak", bpfprof.program(), *args,
                    stdout=subprocess.DEVNULL)
    return int((bpfprof.dir / "peak").read_text()) << 10


def test_each_report(bpfprof, maze):
    allowed = peak_bytes(bpfprof, "-i", maze, "--info") + BYTES_PER_CALL * STACKS * DEPTH
    peaks = {report: peak_bytes(bpfprof, "-i", maze, *report.split()) for report in REPORTS}
    assert not {report: peak for report, peak in peaks.items() if peak > allowed}


def test_diff(bpfprof, maze):
    allowed = 2 * peak_bytes(bpfprof, "-i", maze, "--info") + BYTES_PER_CALL * STACKS * DEPTH
    peaks = {report: peak_bytes(bpfprof, "--diff", maze, maze, *report.split())
             for report in ("", "-o out.svg", "-o out.html")}
    assert not {report: peak for report, peak in peaks.items() if peak > allowed}
