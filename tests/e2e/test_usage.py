"""Calls that are answered without recording anything."""

import re

import pytest
from harness import NOBODY

USAGE_ERRORS = [
    ("-F 0 -- true", "-F: '0' is not a whole number"),
    ("-F 99x -- true", "-F: '99x'"),
    ("-F -1 -- true", "-F: '-1'"),
    ("-c 99999999999999999999 -- true", "-c: "),
    ("-d 0 -- true", "-d: it must be more than 0"),
    ("-d nan -- true", "-d: 'nan' is not a time"),
    ("-d 0x10 -- true", "-d: '0x10'"),
    ("-d 1e3 -- true", "-d: '1e3'"),
    ("--delay 1.2.3 -- true", "--delay: '1.2.3'"),
    ("-p abc", "-p: 'abc' is not an id"),
    ("-p 2147483648", "-p: "),
    ("-p 99999998,", "-p: "),
    ("--top 0", "--top: "),
    ("--percent-limit 101", "--percent-limit: "),
    ("--time 5", "--time: '5' is not a range"),
    ("--time 2-1", "must end after it begins"),
    ("--comm=", "--comm: its value is empty"),
    ("--comm a --comm b", "--comm: give it once"),
    ("--focus (", "("),
    ("--tid x", "x"),
    ("--sort colour", "colour"),
    ("--format xml", "'xml' is not one of text, json"),
    ("-o out.xyz -- true", "must end in one of .data"),
    ("-o a.data -o b.data -- true", "only one .data file"),
    ("-F 99 -c 1000 -- true", "either -F or -c"),
    ("-p 99999998 -t 99999999", "only one of"),
    ("-i a.data -- true", "-i reads a file"),
    ("-i a.data -d 1", "--duration is for recording"),
    ("-e a -e b", "give it once"),
    ("--symfs / -- true", "--symfs is for reading"),
    ("--as-root -p 99999999", "needs a command"),
    ("--tree --info", "choose one view"),
    ("--tree --sort comm", "--tree cannot go with --sort"),
    ("--branch --no-branch -- true", "--no-branch"),
    ("--format bolt --no-branch -- true", "--no-branch"),
    ("--fail-above 5", "--fail-above needs --diff"),
    ("--diff a.data", "two files"),
    ("--diff a b c", "two files"),
    ("--diff a b -- true", "not both"),
    ("--diff --before x", "both --before and --after"),
    ("--tui --format json", "--tui takes the terminal"),
    ("-q -v", "either -q or -v"),
    ("-q --", "give a command after --"),
    ("ls -l", "write -- ls -l"),
    ("1234", "write -p PID"),
    ("/etc/passwd", "write -i /etc/passwd"),
    ("--annotate main", "write --annotate=main"),
]


@pytest.mark.parametrize("call, message", USAGE_ERRORS, ids=[call for call, _ in USAGE_ERRORS])
def test_usage_error_is_one_line_and_leaves_no_file(bpfprof, call, message):
    result = bpfprof.run(*call.split(), status=2)
    assert result.stdout == ""
    assert re.fullmatch(r"bpfprof: .*\n", result.stderr)
    assert message in result.stderr
    assert not list(bpfprof.dir.iterdir())


def test_unknown_option_points_to_help(bpfprof):
    assert "--help" in bpfprof.run("--colour", status=2).stderr


@pytest.mark.parametrize("call, equivalent", [
    (["record"], "bpfprof -p PID"),
    (["record", "-g", "-F", "99", "./app", "-g", "it's"], "bpfprof -F 99 -- ./app -g 'it'\\''s'"),
    (["record", "--call-graph", "dwarf", "-b", "-p", "7"], "bpfprof --branch -p 7"),
    (["record", "--call-graph=fp", "--", "ls"], "bpfprof -- ls"),
    (["report"], "bpfprof"),
    (["report", "--stdio", "-i", "x.data", "-s", "comm"], "bpfprof -i x.data --sort comm"),
    (["script"], "bpfprof --samples"),
    (["diff", "a", "b"], "bpfprof --diff a b"),
])
def test_perf_command_is_answered_with_its_equivalent(bpfprof, call, equivalent):
    assert bpfprof.run(*call, status=2).stderr.endswith(f"run: {equivalent}\n")


def test_help_opens_with_examples_and_fits_two_screens(bpfprof):
    lines = bpfprof.run("--help").stdout.splitlines()
    assert any("sudo bpfprof -p PID" in line for line in lines[:5])
    assert len(lines) <= 80
    assert max(map(len, lines)) < 80


def test_version(bpfprof):
    assert re.fullmatch(r"bpfprof \d+\.\d+\.\d+\n", bpfprof.run("--version").stdout)


def test_without_a_profile_there_is_a_short_hint(bpfprof):
    hint = bpfprof.run(status=2).stderr
    assert "no bpfprof.data" in hint and "sudo bpfprof -p PID" in hint
    assert len(hint.splitlines()) <= 6


def test_doctor_reports_on_each_need(bpfprof):
    report = bpfprof.run("--doctor").stdout
    for topic in ("BTF +yes", "Privileges +BPF is permitted", r"perf_event_paranoid +-?\d",
                  "PMU +(yes|no)", "Branch hardware +(yes|no)", "Recording +with BPF"):
        assert re.search(f"^{topic}", report, re.MULTILINE)


def test_doctor_gives_a_user_the_remedy(bpfprof):
    report = bpfprof.run("--doctor", user=NOBODY, status=None).stdout
    assert re.search(r"BPF is not permitted\n +-> use sudo", report)
