"""The branch views on programs with known odds, and the whole loop of profile-guided builds."""

import os
import shutil

import pytest

LLVM = "/usr/lib/llvm-19/bin"

TWO_LOOPS = """
#include <stdlib.h>
#include <time.h>
static volatile unsigned long sink, divisor = 3;
__attribute__((noipa)) void fast(long n) { for (long i = 0; i < n; i++) sink = i; }
__attribute__((noipa)) void slow(long n)
{
    for (long i = 0; i < n; i++)
        sink = (sink - i) / divisor / divisor;
}
int main(int argc, char **argv)
{
    long trips = atol(argv[1]);
    while (clock() < CLOCKS_PER_SEC / 2)
        for (long i = 0; i < 1000000 / trips; i++)
            fast(trips), slow(trips);
}
"""

SORTER = """
#include <stdio.h>
static int values[2000];
__attribute__((noinline)) static void sort(int n)
{
    for (int i = 1; i < n; i++)
        for (int j = i; j > 0 && values[j - 1] > values[j]; j--) {
            int value = values[j];
            values[j] = values[j - 1];
            values[j - 1] = value;
        }
}
int main(void)
{
    unsigned state = 1, sum = 0;
    for (int round = 0; round < 4000; round++) {
        for (int i = 0; i < 500; i++)
            values[i] = (state = state * 1103515245 + 12345) >> 8;
        sort(500);
        sum = sum * 31 + values[round % 500];
    }
    printf("%u\\n", sum);
}
"""


@pytest.fixture(scope="module")
def branchy(shared_bpfprof):
    shared_bpfprof.run("-q", "--branch", "-F", "4999", "--", shared_bpfprof.build("branchy"), "1")
    return shared_bpfprof


def rows_from_step(report, target):
    return [row for row in report["rows"]
            if (row["from_function"], row["to_function"]) == ("step", target)]


def calls(report, target):
    return sum(row["count"] for row in rows_from_step(report, target) if "call" in row["type"])


def test_odds_and_trips_are_the_known_ones(branchy):
    report = branchy.json("--branch")
    for often, seldom, percent in (("common", "rare", 70), ("target_a", "target_b", 80)):
        both = calls(report, often) + calls(report, seldom)
        assert 100 * calls(report, often) / both == pytest.approx(percent, abs=3)
    [choice] = [row for row in rows_from_step(report, "step") if row["type"] == "conditional"]
    assert min(choice["taken_percent"], 100 - choice["taken_percent"]) == pytest.approx(30, abs=2)
    assert rows_from_step(report, "target_a")[0]["target_percent"] == pytest.approx(80, abs=2)
    [loop] = [loop for loop in report["loops"] if loop["function"] == "five_trips"]
    assert loop["trips"] == pytest.approx(5, abs=0.1)
    assert not any(loop["function"] == "step" for loop in report["loops"])


@pytest.mark.parametrize("view", ["--branch", "--blocks", "--branch-history", "--annotate"])
def test_each_view_names_its_source_and_fits_the_line(branchy, view):
    text = branchy.run(view).stdout
    assert f"{branchy.json(view)['branch_source']} branch records" in text
    assert "five_trips" in text
    assert max(map(len, text.splitlines())) <= 80


def test_annotation_shows_the_targets_of_an_indirect_call(branchy):
    assert "# target_a" in branchy.run("--annotate=step").stdout


@pytest.mark.parametrize("trips", [6, 40, 100000])
def test_a_slow_loop_does_not_pass_for_a_frequent_one(bpfprof, trips):
    program = bpfprof.build("two_loops", source=TWO_LOOPS)
    report = bpfprof.json("--branch", "--", program, trips)
    slow, fast = (max((block for block in report["blocks"] if block["function"] == name),
                      key=lambda block: block["seen"])["executions"] for name in ("slow", "fast"))
    assert None in (slow, fast) or 0.5 <= slow / fast <= 2


def test_without_records_the_report_says_how_to_get_them(bpfprof):
    bpfprof.run("-q", "--no-branch", "--", bpfprof.build("branchy"), "0.2")
    report = bpfprof.json("--branch")
    assert (report["branch_source"], report["rows"]) == ("none", [])
    assert report["blocks"][0]["samples"] > 0
    assert "To record branches" in bpfprof.run("--branch").stdout
    assert "no branch records" in bpfprof.run("--format", "bolt", status=1).stderr


def llvm_tool(name):
    return shutil.which(name, path=LLVM + os.pathsep + os.defpath) or pytest.skip(f"no {name}")


def record_sorter(bpfprof, *flags):
    """Builds and records ./app, and returns what it prints."""
    (bpfprof.dir / "app.c").write_text(SORTER)
    bpfprof.execute(llvm_tool("clang"), "-O2", "-g", "app.c", "-o", "app", *flags)
    return bpfprof.run("-q", "--branch", "-F", "4999", "--", "./app").stdout


@pytest.mark.parametrize("layout", ["-pie", "-no-pie"])
def test_clang_builds_from_the_profile(bpfprof, layout):
    expected = record_sorter(bpfprof, layout)
    (bpfprof.dir / "app.ranges").write_text(bpfprof.run("--format", "llvm-profgen").stdout)
    bpfprof.execute(llvm_tool("llvm-profgen"), "--binary=app", "--unsymbolized-profile=app.ranges",
                    "--format=text", "--output=app.prof")
    assert (bpfprof.dir / "app.prof").read_text().startswith("sort:")
    built = bpfprof.execute(llvm_tool("clang"), "-O2", "-g", "-fprofile-sample-use=app.prof",
                            "-Rpass-analysis=sample-profile", "app.c", "-o", "app.pgo")
    assert "samples from profile" in built.stderr
    assert bpfprof.execute("./app.pgo").stdout == expected


@pytest.mark.parametrize("layout", ["-pie", "-no-pie"])
def test_bolt_rewrites_from_the_profile(bpfprof, layout):
    expected = record_sorter(bpfprof, layout, "-Wl,--emit-relocs")
    (bpfprof.dir / "app.branches").write_text(bpfprof.run("--format", "bolt").stdout)
    read = bpfprof.execute(llvm_tool("perf2bolt"), "--pa", "-p", "app.branches", "-o", "app.fdata",
                           "app")
    assert "traces mismatching disassembled function contents: 0" in read.stdout
    assert " sort" in (bpfprof.dir / "app.fdata").read_text()
    bpfprof.execute(llvm_tool("llvm-bolt"), "app", "-data=app.fdata", "-o", "app.bolt",
                    "-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions")
    assert bpfprof.execute("./app.bolt").stdout == expected
