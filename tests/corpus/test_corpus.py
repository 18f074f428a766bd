"""Checks the perf.data files in $CORPUS against the table in its README.md, and against perf.

A row of the table starts with the file's name and ends with its samples per event.
"""

import collections
import os
import re
from pathlib import Path

import perf_tool
import pytest

CORPUS = Path(os.environ["CORPUS"]).resolve()
Entry = collections.namedtuple("Entry", "path fields counts perf_reads_it")


def read_table():
    for line in (CORPUS / "README.md").read_text().splitlines():
        if found := re.fullmatch(r"\| `(\S+)` \|.*\|([^|]*)\|([^|]*)\|\s*", line):
            name, fields, samples = found.groups()
            counts = re.findall(r"`(\S+)` (\d+)", samples) or [
                pair[::-1] for pair in re.findall(r"(\d+), of `(\S+)`", samples)]
            yield Entry(CORPUS / name, fields, {event: int(count) for event, count in counts},
                        "refused" not in samples)


ENTRIES = list(read_table())


def for_each(entries):
    return pytest.mark.parametrize("entry", entries, ids=lambda entry: entry.path.stem)


def read(bpfprof, entry, *args):
    """With no binary at hand, so that every address is a file offset, as perf prints it."""
    return bpfprof.json("-i", entry.path, "--symfs", bpfprof.dir, *args)


def test_the_table_lists_every_file():
    assert ENTRIES
    assert {entry.path for entry in ENTRIES} == set(CORPUS.glob("*.data"))


@for_each(ENTRIES)
def test_samples_per_event(bpfprof, entry):
    events = bpfprof.json("-i", entry.path)["events"]
    assert {event["name"]: event["samples"] for event in events if event["samples"]} == entry.counts


@for_each([entry for entry in ENTRIES if entry.perf_reads_it])
def test_share_per_object(bpfprof, entry):
    periods, counts = perf_tool.weights_by_object(bpfprof, entry.path, "PERIOD" in entry.fields)
    assert counts.keys() == entry.counts.keys()
    for event in counts:
        rows = read(bpfprof, entry, "-e", event, "--sort", "object")["rows"]
        assert perf_tool.sum_by_object(rows, "samples") == counts[event]
        assert perf_tool.sum_by_object(rows, "percent") == perf_tool.shares(periods[event])


def offset_in(name, address):
    """Versions of perf count the kernel's addresses from different bases."""
    return None if perf_tool.object_name(name) in ("kernel", "unknown") else int(address, 16)


def perf_branches(bpfprof, entry):
    counts, mispredicts = collections.Counter(), collections.Counter()
    for line in perf_tool.script(bpfprof, entry.path, "brstackoff,ip,dso"):
        for *ends, outcome, rest in re.findall(
                r"(0x[0-9a-f]+)\((.*?)\)/(0x[0-9a-f]+)\((.*?)\)/(.)/(\S*)", line):
            if "WRONG_PATH" not in rest and ends != ["0x0", "[unknown]"] * 2:
                counts[tuple(ends)] += 1
                mispredicts[tuple(ends)] += outcome == "M"
    return collections.Counter(
        (offset_in(ends[1], ends[0]), offset_in(ends[3], ends[2]), count, mispredicts[ends])
        for ends, count in counts.items())


@for_each([entry for entry in ENTRIES if "BRANCH_STACK" in entry.fields])
def test_count_and_mispredicts_per_branch(bpfprof, entry):
    report = read(bpfprof, entry, "--branch")
    attributes = bpfprof.execute(perf_tool.PERF, "evlist", "--force", "-vi", entry.path).stdout
    if "CALL_STACK" in attributes:
        assert report["branch_source"] == "none"
        return
    assert report["branch_source"] == "hardware"
    assert collections.Counter(
        (offset_in(row["from_object"], row["from_address"]),
         offset_in(row["to_object"], row["to_address"]), row["count"], row["mispredicted"] or 0)
        for row in report["rows"]) == perf_branches(bpfprof, entry)
