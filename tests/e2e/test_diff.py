"""The loop that --diff serves: record, edit in place, rebuild over the binary, record, compare."""

import csv
import io
import os
import shutil

import pytest

from harness import WORKLOADS

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="recording with BPF needs root")

VERSIONS = [(WORKLOADS / "diff" / name / "app.c").read_text() for name in ("before", "after")]


def build(sandbox, source, *flags, name="app"):
    (sandbox.dir / "app.c").write_text(source)
    sandbox.execute("gcc", "-O2", *flags, "app.c", "-o", name)


def record_in_turn(sandbox, sources, *flags):
    for source in sources:
        build(sandbox, source, *flags)
        sandbox.run("-q", "-F", 1999, "--", "./app")


def shortened(source):
    return source.replace("round < 3000", "round < 600")


def by_function(rows):
    """Each function's first row, which is the one that moved most."""
    return {row["function"]: row for row in reversed(rows)}


def line_of(source, text):
    return next(number for number, line in enumerate(source.splitlines(), 1) if text in line)


def hottest(rows, function):
    return max((row for row in rows if row["function"] == function),
               key=lambda row: row["old"] + row["new"])


@pytest.fixture(scope="module")
def edited(shared_bpfprof):
    record_in_turn(shared_bpfprof, VERSIONS, "-g")
    return shared_bpfprof


def test_functions_get_their_verdicts(edited):
    report = edited.json("--diff")
    verdicts = {row["function"]: row["verdict"] for row in report["functions"]}
    assert [verdicts[name] for name in ("edited", "added", "removed")] == ["slower", "new", "gone"]
    # On a busy machine, its cost may really have moved between the two runs.
    has_drifted = abs(by_function(report["functions"])["steady"]["ratio"] - 1) > 0.1
    assert verdicts["steady"] == "same" or has_drifted
    assert report["functions"][0]["function"] == "edited"
    assert (report["unit"], report["total"]["verdict"]) == ("ms", "slower")
    assert sum(row["new"] for row in report["functions"]) == pytest.approx(report["total"]["new"])


def test_blocks_follow_their_lines(edited):
    blocks = edited.json("--diff")["blocks"]
    assert [hottest(blocks, name)["status"] for name in ("edited", "steady", "added", "removed")] \
        == ["changed", "unchanged", "new", "gone"]
    assert hottest(blocks, "edited")["edited_lines"] == [line_of(VERSIONS[1], "% divisor")]
    steady = hottest(blocks, "steady")
    assert [line + 10 for line in steady["old_lines"]] == steady["new_lines"]


def test_streams_are_loops_of_blocks(edited):
    report = edited.json("--diff")
    streams = {row["path"][0].split()[0]: row for row in reversed(report["streams"]) if row["loop"]}
    assert report["stream_source"] == "emulated branch records"
    assert [streams[name]["status"] for name in ("edited", "steady", "added", "removed")] == [
        "changed", "matched", "new only", "old only"]
    assert streams["edited"]["edited_lines"] == [31]


def test_the_first_lines_say_what_and_where(edited):
    lines = edited.run("--diff").stdout.splitlines()
    assert lines[0].startswith("edited is slower: ") and lines[0].endswith("edited at app.c:31")
    assert "% divisor" in lines[1]
    assert max(map(len, lines)) <= 80


def test_csv_holds_the_table_of_the_view(edited):
    for options, column in ([], "verdict"), (["--blocks"], "old_lines"), (["--branch"], "path"):
        text = edited.run("--diff", "--format", "csv", *options).stdout
        assert next(csv.DictReader(io.StringIO(text)))[column]


def test_fail_above(edited):
    assert "Failed" in edited.run("--diff", "--fail-above", 10, status=3).stdout
    assert "Failed" in edited.run("-q", "--diff", "--fail-above", 10, status=3).stderr
    same = ["--diff", "bpfprof.data", "bpfprof.data", "--fail-above"]
    assert "Could not decide" in edited.run(*same, 1).stdout
    assert edited.json(*same, 500)["gate"] == "passed"


def test_repeats_are_averaged_and_narrow_the_interval(edited):
    once = edited.json("--diff")
    thrice = edited.json("--diff", ",".join(["bpfprof.data.old"] * 3), "bpfprof.data,bpfprof.data")
    assert (thrice["old_runs"], thrice["new_runs"]) == (3, 2)
    assert thrice["total"]["old"] == pytest.approx(once["total"]["old"])
    assert thrice["total"]["ratio_low"] > once["total"]["ratio_low"]


def test_filters_apply_to_both_sides(edited):
    names = by_function(edited.json("--diff", "--ignore", "^(added|removed)$")["functions"])
    assert "edited" in names and not {"added", "removed"} & set(names)
    assert "pass the filters" in edited.run("--diff", "--focus", "added", status=1).stderr


@pytest.mark.parametrize("options, status, message", [
    (["--diff-by", "luck"], 2, "luck"),
    (["--format", "folded"], 2, "cannot show a comparison"),
    (["-o", "both.data"], 2, "cannot be saved"),
    (["bpfprof.data", "bpfprof.data,absent.data"], 1, "absent.data"),
    (["--before", "absent", "--after", "."], 1, "source tree absent"),
])
def test_refusals(edited, options, status, message):
    assert message in edited.run("--diff", *options, status=status).stderr


def test_recording_compares_with_the_one_before(bpfprof):
    assert "record twice" in bpfprof.run("--diff", status=1).stderr
    build(bpfprof, shortened(VERSIONS[0]), "-g")
    assert "no earlier recording" in bpfprof.run("--diff", "--", "./app").stderr
    build(bpfprof, shortened(VERSIONS[1]), "-g", name="renamed")
    out = bpfprof.run("--diff", "--fail-above", 10, "--", "./renamed", status=3).stdout
    assert out.startswith("edited is slower") and "the commands differ" in out


def test_stripped_functions_pair_by_their_code(bpfprof):
    record_in_turn(bpfprof, map(shortened, VERSIONS), "-s")
    report = bpfprof.json("--diff")
    first = report["functions"][0]
    assert (first["verdict"], first["paired_by"]) == ("slower", "likeness")
    assert hottest(report["blocks"], first["function"])["status"] == "changed"
    steady = max(report["functions"], key=lambda row: row["old"] * (row["paired_by"] == "code"))
    assert steady["function"] != steady["old_function"]
    assert hottest(report["blocks"], steady["function"])["status"] == "unchanged"


def test_trees_stand_in_for_line_hashes(bpfprof):
    for tree, source in zip(("old", "new"), map(shortened, VERSIONS)):
        build(bpfprof, source, "-g")
        (bpfprof.dir / tree).mkdir()
        shutil.move(bpfprof.dir / "app.c", bpfprof.dir / tree)
        bpfprof.run("-q", "--no-branch", "--", "./app")
    assert hottest(bpfprof.json("--diff")["blocks"], "edited")["paired_by"] == "instructions"
    report = bpfprof.json("--diff", "--before", "old", "--after", "new")
    assert hottest(report["blocks"], "edited")["edited_lines"] == [31]
    stream = report["streams"][0]
    assert (stream["path"][-2:], stream["status"]) == (["main", "edited"], "changed")


TRICKY = """\
static volatile unsigned long sink;
#define HOT __attribute__((noipa)) static void
#define LOOP for (long i = 0; i < 30000000; i++)
static inline unsigned long helper(unsigned long x)
{
    return x * 77 + (x >> 9);
}
HOT one_line(unsigned long x) { LOOP x = x * 11 + (x >> 3); sink = x; }
HOT two_on_a_line(unsigned long x) { LOOP x = x * x + 1; LOOP x = (x >> 5) ^ (x * 9); sink = x; }
HOT grows(unsigned long x)
{
    LOOP {
        x ^= x >> 11;
        x *= 12345;
    }
    sink = x;
}
HOT shrinks(unsigned long x)
{
    LOOP {
        x ^= x >> 13;
        x += x << 3; /* goes */
        x *= 54321;
    }
    sink = x;
}
HOT inlines(unsigned long x)
{
    LOOP
        x = helper(x);
    sink = x;
}
int main(void) { one_line(sink); two_on_a_line(sink); grows(sink); shrinks(sink); inlines(sink); }
"""


def test_edits_within_blocks_and_lines(bpfprof):
    after = "/* a new first line */\r\n" + TRICKY
    for old, new in [("x * 11", "x * 1111"), ("x * 77", "x * x * 77"),
                     ("x *= 12345;", "x += i * i;\n        x *= 12345;"),
                     ("        x += x << 3; /* goes */\n", "")]:
        after = after.replace(old, new)
    record_in_turn(bpfprof, [TRICKY, after], "-g")
    blocks = bpfprof.json("--diff", "--percent-limit", 3)["blocks"]
    for function, text in ("one_line", "x * 1111"), ("grows", "i * i"), ("inlines", "x * x * 77"):
        block = hottest(blocks, function)
        assert (block["status"], block["edited_lines"]) == ("changed", [line_of(after, text)])
    block = hottest(blocks, "shrinks")
    assert (block["status"], block["old_edited_lines"]) == ("changed", [line_of(TRICKY, "goes")])
    loops = [row for row in blocks if row["function"] == "two_on_a_line"]
    assert [(row["status"], row["recompiled"]) for row in loops] == [("unchanged", False)] * 2
