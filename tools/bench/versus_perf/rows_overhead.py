"""Rows on what a profiler takes from its target."""

import collections
import functools
import os
import re
import signal
import statistics
import sys
import time
from collections.abc import Callable, Iterator

from . import workloads
from .bench import Bench
from .running import Command, Failed, figures, wait_until
from .table import NO_PEER, Figure, Row, bound_row, microseconds, percent, ratio_row, seconds

STOLEN_ROUNDS = 15
STOLEN_SECONDS = 0.75
PINGPONG_ROUNDS = 5
FAST_RATE_ROUNDS = 7

Figures = dict[str, float]


def pinned(*target: str | os.PathLike[str]) -> Command:
    return ["taskset", "-c", str(max(os.sched_getaffinity(0))), *map(str, target)]


def profilers(bench: Bench, hz: int) -> dict[str, Command]:
    """What goes before a command to run it under each."""
    perf = bench.perfs[-1].record(bench.scratch / "overhead.data", "-e", "cpu-clock", "-F", str(hz))
    return {
        "alone": [],
        "no stacks": [*perf, "--"],
        "-g": [*perf, "-g", "--"],
        "DWARF": [*perf, "--call-graph", "dwarf", "--"],
        "ours": [bench.bpfprof, "-q", "-e", "cpu-clock", "-F", str(hz), "--"],
    }


def excess(runs: dict[str, list[Figures]], name: str, base: str,
           of: Callable[[Figures], float]) -> float:
    """The median of the differences within rounds, which a drifting machine leaves alone."""
    return statistics.median(of(run) - of(other) for run, other in zip(runs[name], runs[base]))


def stolen_runs(bench: Bench, hz: int, program: str, *args: str) -> dict[str, list[Figures]]:
    """`perf record -g` and its base get a build with frame pointers, and the others one without."""
    runs: dict[str, list[Figures]] = collections.defaultdict(list)
    for _ in range(STOLEN_ROUNDS):
        for name, profiler in profilers(bench, hz).items():
            build = bench.program(program + ("-fp" if name in ("no stacks", "-g") else ""))
            target = pinned(build, *args, str(STOLEN_SECONDS))
            runs[name].append(figures(bench.run([*profiler, *target]).stderr))
    return runs


def against_better_mode(runs: dict[str, list[Figures]], base: str,
                        of: Callable[[Figures], float]) -> tuple[Figure, Figure]:
    perf, mode = min((excess(runs, mode, base, of), mode) for mode in ("-g", "DWARF"))
    return Figure(excess(runs, "ours", base, of)), Figure(perf, mode)


def stolen(bench: Bench) -> Iterator[Row]:
    runs = stolen_runs(bench, 4000, "stolen", "30")
    yield ratio_row("Time added to the median sample of `stolen 30`, at 4000 Hz", microseconds,
                    *against_better_mode(runs, "no stacks", lambda run: run["median_ns"] / 1e3), 3)
    yield ratio_row("Its whole slowdown, timer interrupt included", percent,
                    *against_better_mode(runs, "alone", lambda run: run["percent"]))


def stolen_varied(bench: Bench) -> Iterator[Row]:
    """The program's own mean is over all its pauses, and the kernel's tick makes some of those."""
    def stolen_us_per_sample(hz: int, run: Figures) -> float:
        return run["pauses"] * run["mean_ns"] / 1e3 / (hz * STOLEN_SECONDS)

    for hz in (999, 4000):
        runs = stolen_runs(bench, hz, "stolen_varied")
        yield ratio_row(
            f"Mean time added to a sample of `stolen_varied`, at {hz} Hz", microseconds,
            *against_better_mode(runs, "no stacks", functools.partial(stolen_us_per_sample, hz)), 2)


def fast_rate(bench: Bench) -> Iterator[Row]:
    used = bench.new_path()
    for program in ("g++", "clang", "python3", "sqlite3"):
        target = pinned(bench.measure, used, "0", *workloads.command(bench, program))
        runs: dict[str, list[Figures]] = {"alone": [], "DWARF": [], "ours": []}
        for _ in range(FAST_RATE_ROUNDS):
            for name, results in runs.items():
                bench.run([*profilers(bench, 20000)[name], *target])
                results.append(figures(used.read_text()))
        ours, perf = (excess(runs, name, "alone", lambda run: run["cpu_ns"] / 1e9)
                      for name in ("ours", "DWARF"))
        yield ratio_row(f"CPU time added to {program} at 20 kHz, timer interrupt included", seconds,
                        Figure(ours), Figure(perf, "DWARF"), 1)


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
    contenders: list[Command] = [[], [bench.bpfprof, "-q"],
                                 bench.perfs[-1].record(bench.new_path(".data"), "-g")]
    rounds = [[pingpong_round_ns(bench, profiler) for profiler in contenders]
              for _ in range(PINGPONG_ROUNDS)]
    alone, ours, perf = (float(statistics.median(column)) for column in zip(*rounds))
    yield bound_row("Slowdown of `pingpong`, attached", percent, 100 * (ours / alone - 1),
                    Figure(100 * (perf / alone - 1)), most=15)


def branch_trace(bench: Bench) -> Iterator[Row]:
    text = bench.output([bench.build / "emulator/emulator_cost", "1", sys.executable,
                         workloads.SOURCES / "script.py"])
    found = re.search(r"([\d.]+) us a trace", text)
    if not found:
        raise Failed("emulator_cost gave no time")
    yield bound_row("Time in BPF for each sample with emulated branches, python3", microseconds,
                    float(found[1]), NO_PEER, most=10)


GROUPS = {"stolen": stolen, "stolen-varied": stolen_varied, "20-khz": fast_rate,
          "pingpong": pingpong, "branch-trace": branch_trace}
