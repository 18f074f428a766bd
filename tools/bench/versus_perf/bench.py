"""What every group of rows shares: the tools, and fair races between them."""

import dataclasses
import json
import re
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .running import Command, Failed, Runner, Usage
from .table import Figure, Row, ratio_row, seconds, size

RATE = ("-e", "cpu-clock", "-F", "4000")

# A contender runs this often, unless it has used up its seconds first.
RACE_ROUNDS = 5
RACE_SECONDS = 1.5


@dataclasses.dataclass(frozen=True, order=True)
class Perf:
    version: tuple[int, ...]
    path: str

    @property
    def name(self) -> str:
        return ".".join(map(str, self.version[:2]))

    def record(self, output: Path, *options: str) -> Command:
        # Without --no-bpf-event, perf idles for up to a second before it exits.
        return [self.path, "record", "-q", "--no-bpf-event", "-o", output, *options]


Result = Usage | Failed


@dataclasses.dataclass(frozen=True)
class Race:
    ours: Result
    perfs: dict[Perf, Result]
    by_cpu: bool

    def time(self, usage: Usage) -> float:
        return usage.cpu + usage.orphans_cpu if self.by_cpu else usage.wall

    def figures(self, of: Callable[[Usage], float]) -> tuple[Figure, Figure]:
        """Ours, and that of the fastest perf, or else of the newest."""
        def figure(result: Result, note: str) -> Figure:
            if isinstance(result, Failed):
                return Figure(None, f"{note} failed: {result}".strip())
            return Figure(of(result), note, result.timed_out)

        def slowness(perf: Perf) -> tuple[int, float]:
            result = self.perfs[perf]
            return (2, 0) if isinstance(result, Failed) else (result.timed_out, self.time(result))

        peer = min(reversed(self.perfs), key=slowness)
        return figure(self.ours, ""), figure(self.perfs[peer], peer.name)

    def time_row(self, what: str, *targets: float) -> Row:
        return ratio_row(what, seconds, *self.figures(self.time), *targets)

    def memory_row(self, what: str, *targets: float) -> Row:
        return ratio_row(what, size, *self.figures(lambda usage: usage.peak_bytes), *targets)


def median_usage(runs: Sequence[Usage]) -> Usage:
    return Usage(statistics.median(run.wall for run in runs),
                 statistics.median(run.cpu for run in runs),
                 statistics.median(run.peak_bytes for run in runs),
                 statistics.median(run.orphans_cpu for run in runs),
                 any(run.timed_out for run in runs))


def interleave(contenders: Sequence[Callable[[], Usage]]) -> list[Result]:
    runs: list[list[Usage]] = [[] for _ in contenders]
    failures: dict[int, Failed] = {}
    for _ in range(RACE_ROUNDS):
        for index, contender in enumerate(contenders):
            if index not in failures and sum(run.wall for run in runs[index]) < RACE_SECONDS:
                try:
                    runs[index].append(contender())
                except Failed as failure:
                    failures[index] = failure
    return [failures.get(index) or median_usage(runs[index]) for index in range(len(runs))]


class Bench(Runner):
    def __init__(self, build: Path, scratch: Path, perfs: Sequence[str], by_cpu: bool, limit: int):
        super().__init__(build / "bench/measure", scratch)
        self.build = build
        self.bpfprof = build / "bpfprof"
        self.by_cpu = by_cpu
        self.limit = limit
        self.perfs = sorted(self.identify(path) for path in perfs)
        # The oldest makes the recordings, so that all can read them.
        self.recorder = self.perfs[0]

    def identify(self, path: str) -> Perf:
        numbers = re.findall(r"\d+", self.output([path, "--version"]))
        return Perf(tuple(map(int, numbers[:3])), path)

    def program(self, name: str) -> Path:
        return self.build / "bench" / name

    def summary(self, recording: Path, *options: str) -> Any:
        return json.loads(self.output([self.bpfprof, "-i", recording, "--format=json", *options]))

    def race(self, ours: Callable[[], Usage], theirs: Callable[[Perf], Usage]) -> Race:
        def bound(perf: Perf) -> Callable[[], Usage]:
            return lambda: theirs(perf)

        first, *rest = interleave([ours, *map(bound, self.perfs)])
        return Race(first, dict(zip(self.perfs, rest)), self.by_cpu)

    def race_commands(self, ours: Command, theirs: Command) -> Race:
        """Each command is the arguments after the tool's name."""
        return self.race(lambda: self.report([self.bpfprof, *ours], self.limit),
                         lambda perf: self.report([perf.path, *theirs], self.limit))

    def race_reports(self, recording: Path, ours: Command = (), theirs: Command = ()) -> Race:
        return self.race_commands(["-i", recording, *ours],
                                  ["report", "--stdio", "-i", recording, *theirs])
