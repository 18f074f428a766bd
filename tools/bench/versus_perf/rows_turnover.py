"""Rows on a long recording in which binaries keep coming and going."""

import contextlib
import dataclasses
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from .bench import Bench
from .running import Failed, Job
from .table import NO_PEER, Row, Unit, bound_row, size, verdict

BINARIES = 30000
READING_SECONDS = 0.25
MOST_GROWTH = 1.05

# How many binaries are open at one moment depends on when the recorder last ran.
SPARE_DESCRIPTORS = 64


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
    """Until the recorder has let go of its BPF maps, after which it only saves."""
    readings = []
    while job.process.poll() is None:
        with contextlib.suppress(OSError):
            readings.append(take_reading(job))
        time.sleep(READING_SECONDS)
    return [reading for reading in readings if reading.bpf_bytes]


def level_row(what: str, unit: Unit, readings: Sequence[Reading], of: Callable[[Reading], int],
              slack: int = 0) -> Row:
    """Memory rises and falls with each segment, so the peaks of long stretches are compared."""
    half = len(readings) // 2
    first, second = max(map(of, readings[:half])), max(map(of, readings[half:]))
    return Row(f"Peak {what}, in the first half and the second", f"{unit(first)}, {unit(second)}",
               NO_PEER.note, "", "level", [verdict(second <= first * MOST_GROWTH + slack)])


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
    yield level_row("descriptors", "{:.0f}".format, readings, lambda it: it.descriptors,
                    SPARE_DESCRIPTORS)
    yield level_row("BPF memory", size, readings, lambda it: it.bpf_bytes)
    yield level_row("resident size", size, readings, lambda it: it.resident_bytes)


GROUPS = {"turnover": turnover}
