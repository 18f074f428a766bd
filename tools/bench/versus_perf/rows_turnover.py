"""Rows on a long recording in which binaries keep coming and going."""

import contextlib
import dataclasses
import os
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from .bench import Bench
from .running import Failed, Job
from .table import NO_PEER, Row, bound_row, size, verdict

BINARIES = 30000
READING_SECONDS = 0.25
MOST_GROWTH = 1.05

# A recorder that is kept waiting holds the files of its backlog, so descriptors come in bursts.
MOST_DESCRIPTORS = 1024


@dataclasses.dataclass(frozen=True)
class Reading:
    descriptors: int
    bpf_bytes: int
    resident_bytes: int


def take_reading(job: Job) -> Reading:
    folder = Path(f"/proc/{job.pid()}")
    maps = dict(re.findall(r"(?s)memlock:\s+(\d+).*?map_id:\s+(\d+)", text)[0][::-1]
                for text in job.descriptors("bpf-map"))
    pages = int((folder / "statm").read_text().split()[1])
    return Reading(len(os.listdir(folder / "fd")), sum(map(int, maps.values())),
                   pages * os.sysconf("SC_PAGE_SIZE"))


def watch(job: Job) -> list[Reading]:
    """Leaves out the readings from before the recorder has its BPF maps, and from after."""
    readings = []
    while job.process.poll() is None:
        with contextlib.suppress(OSError):
            readings.append(take_reading(job))
        time.sleep(READING_SECONDS)
    return [reading for reading in readings if reading.bpf_bytes]


def level_row(what: str, sizes: Sequence[int]) -> Row:
    """Memory rises and falls with each segment, so the peaks of long stretches are compared."""
    half = len(sizes) // 2
    first, second = max(sizes[:half]), max(sizes[half:])
    return Row(f"Peak {what}, in the first half and the second", f"{size(first)}, {size(second)}",
               NO_PEER.note, "", "level", [verdict(second <= first * MOST_GROWTH)])


def named_percent(folded: str) -> float:
    """Of the programs that have a sample in their own code, those with their own name for it."""
    sampled = set(re.findall(r"(?m)^t(\d{6});.*(?:;work_\d|;\[t\1\+)", folded))
    named = set(re.findall(r"(?m)^t(\d{6});.*;main;work_\1\b", folded))
    if not sampled:
        raise Failed("no program was sampled")
    return 100 * len(named) / len(sampled)


def turnover(bench: Bench) -> Iterator[Row]:
    recording = bench.new_path(".data")
    with bench.start([bench.bpfprof, "-q", "-o", recording, "--", bench.program("turnover"),
                      str(BINARIES)]) as job:
        readings = watch(job)
        job.finish()
    folded = bench.output([bench.bpfprof, "-i", recording, "--format=folded"])
    yield bound_row(f"Named, of {BINARIES:,} distinct binaries built, run and deleted",
                    lambda share: f"{share:.2f}%", named_percent(folded), NO_PEER, least=100)
    yield bound_row("Most descriptors open at once", "{:.0f}".format,
                    max(reading.descriptors for reading in readings), NO_PEER,
                    most=MOST_DESCRIPTORS)
    yield level_row("BPF memory", [reading.bpf_bytes for reading in readings])
    yield level_row("resident size", [reading.resident_bytes for reading in readings])


GROUPS = {"turnover": turnover}
