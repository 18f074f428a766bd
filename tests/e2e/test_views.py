"""The general views, filters and exports, on each kind of source."""

import csv
import fcntl
import io
import json
import os
import pty
import re
import struct
import termios

import pytest
from harness import parse_folded

# Two threads. In each, an inlined leaf takes all the time, under callers of known weights.
PROGRAM = r"""
#define _GNU_SOURCE
#include <pthread.h>
static volatile unsigned long sink;
static inline __attribute__((always_inline)) void step(long n) { while (n--) sink += n; }
__attribute__((noipa)) void work(long n) { step(n); sink++; }
__attribute__((noipa)) void big(void) { work(3000000); sink++; }
__attribute__((noipa)) void small(void) { work(1000000); sink++; }
__attribute__((noipa)) void *side(void *arg)
{
    pthread_setname_np(pthread_self(), "=a;b\033[2J");
    for (int i = 0; i < 20; i++) work(1000000);
    return arg;
}
int main(void)
{
    pthread_t thread;
    for (int i = 0; i < 60; i++) { big(); small(); }
    pthread_create(&thread, 0, side, 0);
    return pthread_join(thread, 0);
}
"""
SIDE_THREAD = "=a;b?[2J"


@pytest.fixture(scope="module")
def saved(shared_bpfprof):
    program = shared_bpfprof.build("app", source=PROGRAM)
    shared_bpfprof.run("-q", "-F", 4000, "-o", "app.data", "--", program)
    return shared_bpfprof.dir / "app.data"


@pytest.fixture(scope="module")
def perf_data(shared_bpfprof):
    program = shared_bpfprof.build("app", source=PROGRAM)
    shared_bpfprof.execute("perf", "record", "-N", "--no-bpf-event", "-e", "cpu-clock", "-F", 4000,
                           "--call-graph", "dwarf,2048", "-o", "perf.data", "--", program)
    return shared_bpfprof.dir / "perf.data"


@pytest.fixture(params=["live", "saved", "perf_data"])
def source(request, bpfprof):
    """The arguments that name a source, to go last."""
    if request.param == "live":
        return ["-F", 4000, "--", bpfprof.build("app", source=PROGRAM)]
    return ["-i", request.getfixturevalue(request.param)]


def row_of(rows, function):
    return next(row for row in rows if row["function"] == function)


def test_functions(bpfprof, source):
    report = bpfprof.json(*source)
    rows = report["rows"]
    assert rows[0]["function"] == "step"
    assert sum(row["self"] for row in rows) == report["samples"]
    assert sum(row["self_percent"] for row in rows) == pytest.approx(100)
    assert row_of(rows, "big")["total"] > row_of(rows, "small")["total"] > 0
    assert report["events"][0]["samples"] == report["samples"]


def test_tree(bpfprof, source):
    report = bpfprof.json("--tree", *source)
    rows = report["rows"]
    assert sum(row["total"] for row in rows if row["depth"] == 0) == report["samples"]
    main = rows.index(row_of(rows, "main"))
    assert [(row["function"], row["depth"] - rows[main]["depth"], row["inlined"])
            for row in rows[main + 1:main + 4]] == [("big", 1, False), ("work", 2, False),
                                                    ("step", 3, True)]


def test_callers(bpfprof, source):
    report = bpfprof.json("--callers", "work", *source)
    callers = [row for row in report["rows"] if row["depth"] == 1]
    assert [row["function"] for row in callers][0] == "big"
    assert {row["function"] for row in callers} >= {"big", "small", "side"}
    assert sum(row["total"] for row in callers) == report["rows"][0]["total"]
    assert report["callees"][0]["function"] == "step"


def test_hierarchy(bpfprof, source):
    rows = bpfprof.json("--sort", "comm,object,line", "--hierarchy", *source)["rows"]
    assert [(row["depth"], row["comm"], row["object"], row["line"]) for row in rows[:3]] == [
        (0, "app", None, None), (1, "app", "app", None), (2, "app", "app", 5)]
    assert len({sum(row["samples"] for row in rows if row["depth"] == depth)
                for depth in range(3)}) == 1


def test_samples(bpfprof, source):
    report = bpfprof.json("--samples", *source)
    times = [row["time_ns"] for row in report["rows"]]
    assert times == sorted(times) and len(times) == report["samples"]
    assert ["main", "big", "work", "step"] in [row["stack"][-4:] for row in report["rows"]]


def test_info(bpfprof, source):
    report = bpfprof.json("--info", *source)
    assert "app" in {row["name"]: row["value"] for row in report["rows"]}["command"]
    assert report["objects"][0]["object"] == "app"
    assert re.fullmatch("[0-9a-f]{40}", report["objects"][0]["build_id"])


def test_filters_apply_to_any_source(bpfprof, source):
    stacks = bpfprof.folded("--comm", "app", "--focus", "^work$", "--ignore", "big", *source)
    assert stacks and all(";small;work" in stack for stack in stacks)


@pytest.mark.parametrize("file", ["saved", "perf_data"])
def test_each_filter_keeps_what_the_sample_list_says(bpfprof, request, file):
    path = request.getfixturevalue(file)
    rows = bpfprof.json("-i", path, "--samples")["rows"]
    side = next(row for row in rows if row["comm"] == SIDE_THREAD)
    for option, value, keeps in [
        ("--comm", SIDE_THREAD, lambda row: row["comm"] == SIDE_THREAD),
        ("--tid", side["tid"], lambda row: row["tid"] == side["tid"]),
        ("--object", "app", lambda row: row["object"] == "app"),
        ("--focus", "^small$", lambda row: "small" in row["stack"]),
        ("--ignore", "^big$", lambda row: "big" not in row["stack"]),
        ("--time", "0.03125-60", lambda row: row["time_ns"] >= 31_250_000),
    ]:
        assert bpfprof.json("-i", path, option, value)["samples"] == sum(map(keeps, rows)), option


@pytest.mark.parametrize("view", [[], ["--tree"], ["--callers", "work"], ["--sort", "function"],
                                  ["--hierarchy"]])
def test_text_fits_and_limits_cut(bpfprof, saved, view):
    text = bpfprof.run("-i", saved, *view).stdout
    assert "work" in text or "step" in text
    assert "\033" not in text and max(map(len, text.splitlines())) <= 80
    assert "more row" in bpfprof.run("-i", saved, "--top", 1, *view).stdout
    everything, large = (bpfprof.json("-i", saved, *limit, *view)["rows"]
                         for limit in ([], ["--percent-limit", 40]))
    assert 0 < len(large) < len(everything)


def test_unknown_event_and_function_are_named(bpfprof, saved):
    event = bpfprof.json("-i", saved)["event"]
    assert f"it has {event}" in bpfprof.run("-i", saved, "-e", "nonesuch", status=1).stderr
    assert "it has small" in bpfprof.run("-i", saved, "--callers", "smal", status=1).stderr


def test_csv_holds_the_rows_of_json(bpfprof, saved):
    arguments = ["-i", saved, "--sort", "comm"]
    table = csv.DictReader(io.StringIO(bpfprof.run(*arguments, "--format", "csv").stdout))
    counts = {row["comm"]: row["samples"] for row in bpfprof.json(*arguments)["rows"]}
    counts["'" + SIDE_THREAD] = counts.pop(SIDE_THREAD)
    assert {row["comm"]: int(row["samples"]) for row in table} == counts


def test_folded_input_has_no_times_or_addresses(bpfprof, saved):
    (bpfprof.dir / "in.folded").write_text("app;main 3\n")
    row, = bpfprof.json("-i", "in.folded", "--samples")["rows"]
    assert (row["time_ns"], row["address"], row["samples"]) == (None, None, 3)
    assert "needs times" in bpfprof.run("-i", "in.folded", "--time", "1-2", status=1).stderr
    assert bpfprof.run("-i", "in.folded").stdout.startswith("3 samples\n")
    bpfprof.run("-i", saved, "-i", "in.folded", "-o", "both.html")


def test_folded_is_sorted_and_reads_back(bpfprof, saved):
    bpfprof.run("-q", "-i", saved, "-o", "out.folded", "-o", "out.json")
    text = (bpfprof.dir / "out.folded").read_text()
    assert text.splitlines() == sorted(text.splitlines())
    assert "=a:b?[2J;" in text
    report = json.loads((bpfprof.dir / "out.json").read_text())
    assert parse_folded(text).total() == report["samples"]
    assert bpfprof.run("-i", "out.folded", "--format", "folded").stdout == text


def test_pprof_reads_the_export(bpfprof, saved):
    def pprof(*args):
        return bpfprof.execute("go", "tool", "pprof", *args, "out.pb.gz").stdout

    bpfprof.run("-q", "-i", saved, "-o", "out.pb.gz")
    step = row_of(bpfprof.json("-i", saved)["rows"], "step")
    build_id = bpfprof.json("-i", saved, "--info")["objects"][0]["build_id"]
    top = pprof("-top", "-sample_index=samples")
    assert re.search(rf"^ *{step['self']} .* step \(inline\)$", top, re.M)
    assert f"Build ID: {build_id}" in top
    assert re.search(r"step .*app\.c:5", pprof("-top", "-lines"))
    assert SIDE_THREAD in pprof("-tags")


def on_terminal(bpfprof, columns, *args, env):
    leader, follower = pty.openpty()
    fcntl.ioctl(follower, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
    bpfprof.run(*args, stdout=follower, env={"TERM": "xterm"} | env)
    os.write(follower, b"\0")
    text = b""
    while not text.endswith(b"\0"):
        text += os.read(leader, 4096)
    os.close(leader)
    os.close(follower)
    return text.decode()


def test_a_terminal_gives_width_and_colour(bpfprof):
    name = "n" * 100
    (bpfprof.dir / "in.folded").write_text(f"app;{name} 1\n")
    wide = on_terminal(bpfprof, 160, "-i", "in.folded", env={})
    narrow = on_terminal(bpfprof, 80, "-i", "in.folded", env={"NO_COLOR": "1"})
    assert name in wide and "\033[" in wide
    assert name not in narrow and "\033[" not in narrow
