"""Rows on what a profiler takes from its target."""

import os
import re
import signal
import statistics
import sys
import time
from collections.abc import Callable, Iterator

from .bench import RATE, Bench
from .running import Command, Failed, figures, wait_until
from .table import NO_PEER, Figure, Row, bound_row, microseconds, percent, ratio_row
from .workloads import SOURCES

STOLEN_ROUNDS = 9
STOLEN_SECONDS = 0.75
PINGPONG_ROUNDS = 5

Figures = dict[str, float]


def pinned(*target: str | os.PathLike[str]) -> Command:
    return ["taskset", "-c", str(max(os.sched_getaffinity(0))), *map(str, target)]


def stolen_runs(bench: Bench) -> dict[str, list[Figures]]:
    """perf gets a build with frame pointers, and bpfprof one without."""
    perf, output = bench.perfs[-1], bench.new_path(".data")
    plain, framed = (pinned(bench.program(name), "30", str(STOLEN_SECONDS))
                     for name in ("stolen", "stolen-fp"))
    commands: dict[str, Command] = {
        "alone": plain,
        "no stacks": [*perf.record(output, *RATE), "--", *framed],
        "perf": [*perf.record(output, *RATE, "-g"), "--", *framed],
        "ours": [bench.bpfprof, "-q", *RATE, "--", *plain],
    }
    runs: dict[str, list[Figures]] = {name: [] for name in commands}
    for _ in range(STOLEN_ROUNDS):
        for name, command in commands.items():
            runs[name].append(figures(bench.run(command).stderr))
    return runs


def stolen(bench: Bench) -> Iterator[Row]:
    runs = stolen_runs(bench)

    def above(base: str, of: Callable[[Figures], float]) -> tuple[Figure, Figure]:
        medians = {name: statistics.median(map(of, runs[name])) for name in runs}
        return Figure(medians["ours"] - medians[base]), Figure(medians["perf"] - medians[base])

    def mean_pause_us(run: Figures) -> float:
        return run["percent"] / 100 * STOLEN_SECONDS * 1e6 / run["pauses"]

    what = "Time added to {} sample of `stolen 30`, above `perf record` with no stacks"
    yield ratio_row(what.format("the median"), microseconds,
                    *above("no stacks", lambda run: run["median_ns"] / 1e3), 2, 3)
    yield ratio_row(what.format("the mean"), microseconds, *above("no stacks", mean_pause_us))
    yield ratio_row("The target's whole slowdown at 4 kHz, timer interrupt included", percent,
                    *above("alone", lambda run: run["percent"]))


def pingpong_round_ns(bench: Bench, profiler: Command) -> float:
    """The target waits on its standard input until the profiler, if any, has attached."""
    gated = pinned("sh", "-c", 'read -r _; exec "$0" 100000', bench.program("pingpong"))
    with bench.start(gated) as target:
        if not profiler:
            return figures(target.finish().stderr)["round_ns"]
        with bench.start([*profiler, "-e", "cpu-clock", "-F", "999",
                          "-p", str(target.pid())]) as job:
            wait_until(lambda: bool(job.descriptors("perf_event")), "the profiler to attach")
            time.sleep(0.3)
            round_ns = figures(target.finish().stderr)["round_ns"]
            job.finish(statuses=(0, 128 + signal.SIGTERM))
    return round_ns


def pingpong(bench: Bench) -> Iterator[Row]:
    profilers: list[Command] = [[], [bench.bpfprof, "-q"],
                                bench.perfs[-1].record(bench.new_path(".data"), "-g")]
    rounds = [[pingpong_round_ns(bench, profiler) for profiler in profilers]
              for _ in range(PINGPONG_ROUNDS)]
    alone, ours, perf = (float(statistics.median(column)) for column in zip(*rounds))
    yield bound_row("Slowdown of `pingpong`, attached", percent, 100 * (ours / alone - 1),
                    Figure(100 * (perf / alone - 1)), most=15)


def branch_trace(bench: Bench) -> Iterator[Row]:
    text = bench.output([bench.build / "emulator/emulator_cost", "1", sys.executable,
                         SOURCES / "script.py"])
    found = re.search(r"([\d.]+) us a trace", text)
    if not found:
        raise Failed("emulator_cost gave no time")
    yield bound_row("Time in BPF for each sample with emulated branches, python3", microseconds,
                    float(found[1]), NO_PEER, most=10)


GROUPS = {"stolen": stolen, "pingpong": pingpong, "branch-trace": branch_trace}
