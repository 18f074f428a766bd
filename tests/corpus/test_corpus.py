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


def offset_in(address, name):
    """Versions of perf count the kernel's addresses from different bases."""
    return None if perf_tool.object_name(name) in ("kernel", "unknown") else int(address, 16)


def perf_records(bpfprof, entry, field):
    """(pid, from, to, flags) for each branch record. An end is an address and its object."""
    for line in perf_tool.script(bpfprof, entry.path, f"pid,ip,dso,{field}"):
        for found in re.findall(r"(0x\w+) ?\((.*?)\)/(0x\w+) ?\((.*?)\)/(\S*)", line):
            yield int(line.split()[0]), found[:2], found[2:4], found[4]


def perf_user_maps(bpfprof, entry):
    maps = collections.defaultdict(list)
    for line in perf_tool.script(bpfprof, entry.path, "pid", "--show-mmap-events"):
        if found := re.search(r"MMAP2? (\d+)/\d+: \[(\w+)\((\w+)\) @ (\w+).*\]: \S+ (.*)", line):
            maps[int(found[1])].append([int(found[i], 16) for i in (2, 3, 4)] + [found[5]])
    return maps


def corrected(end, runtime_end, maps):
    """Old files map the kernel from a low address, so that perf takes user code for part of it."""
    address = int(runtime_end[0], 16)
    if perf_tool.object_name(end[1]) == "kernel" and address < 1 << 63:
        for start, size, offset, path in reversed(maps):
            if start <= address < start + size:
                return hex(address - start + offset), path
    return end


def perf_branches(bpfprof, entry):
    counts, mispredicts = collections.Counter(), collections.Counter()
    maps = perf_user_maps(bpfprof, entry)
    for (pid, *ends, flags), (_, *runtime_ends, _) in zip(
            perf_records(bpfprof, entry, "brstackoff"), perf_records(bpfprof, entry, "brstack"),
            strict=True):
        if "WRONG_PATH" not in flags and any(address != "0x0" for address, _ in runtime_ends):
            branch = tuple(corrected(*pair, maps[pid]) for pair in zip(ends, runtime_ends))
            counts[branch] += 1
            mispredicts[branch] += flags.startswith("M")
    return collections.Counter((*(offset_in(*end) for end in branch), count, mispredicts[branch])
                               for branch, count in counts.items())


@for_each([entry for entry in ENTRIES if "BRANCH_STACK" in entry.fields])
def test_count_and_mispredicts_per_branch(bpfprof, entry):
    report = read(bpfprof, entry, "--branch")
    attributes = bpfprof.execute(perf_tool.PERF, "evlist", "--force", "-vi", entry.path).stdout
    if "CALL_STACK" in attributes:
        assert report["branch_source"] == "none"
        return
    assert report["branch_source"] == "hardware"
    assert collections.Counter(
        (offset_in(row["from_address"], row["from_object"]),
         offset_in(row["to_address"], row["to_object"]), row["count"], row["mispredicted"] or 0)
        for row in report["rows"]) == perf_branches(bpfprof, entry)
