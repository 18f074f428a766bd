"""Rows on what a recording gets right, and what it costs the profiler."""

import dataclasses
import functools
import platform
import re
import time
from collections.abc import Iterator
from pathlib import Path

from . import workloads
from .bench import RATE, Bench, Perf, Race
from .running import Command, Failed, Usage, figures, wait_until
from .table import NO_PEER, Figure, Row, bound_row, percent, ratio_row, size, verdict

SPLIT = {"sixty": 60, "thirty": 30, "ten": 10}
ROOTS = re.compile(r"\b(_start|_dl_start\w*|__libc_start_\w+|_*clone3?|start_thread|"
                   r"runtime\.(goexit|mstart|mcall|main))\b")


def perf_stacks(bench: Bench, recording: Path) -> list[str]:
    """As perf unwinds them: a line for each frame."""
    text = bench.output([bench.perfs[-1].path, "script", "-i", recording, "-F", "ip,sym",
                         "--no-inline", "--max-stack", "2048"])
    return [stack for stack in text.split("\n\n") if stack.strip()]


def split_row(bench: Bench, how: str, ours: Path, theirs: Path) -> Row:
    rows = {row["function"]: row["total_percent"] for row in bench.summary(ours)["rows"]}
    stacks = perf_stacks(bench, theirs)
    shares = [rows.get(name, 0) for name in SPLIT]
    perf_shares = [100 * sum(name in stack.split() for stack in stacks) / len(stacks)
                   for name in SPLIT]
    is_met = all(abs(share - truth) <= 3 for share, truth in zip(shares, SPLIT.values()))
    return Row(f"Callers' shares in `split`, {how}", "/".join(f"{s:.1f}" for s in shares),
               "/".join(f"{s:.1f}" for s in perf_shares), "", "60/30/10, within 3",
               [verdict(is_met)])


def split(bench: Bench) -> Iterator[Row]:
    target: Command = [bench.program("split"), "1"]
    options = (*RATE, "--call-graph", "dwarf")
    yield split_row(bench, "launched", workloads.record_with_bpfprof(bench, target, *RATE).path,
                    workloads.record_with_perf(bench, target, *options).path)
    with bench.start([bench.program("split"), "600"]) as job:
        ours, pid = bench.new_path(".data"), str(job.pid())
        bench.run([bench.bpfprof, "-o", ours, *RATE, "-p", pid, "-d", "1"])
        theirs = workloads.record_with_perf(bench, ["sleep", "1"], *options, "-p", pid).path
    yield split_row(bench, "attached", ours, theirs)


def complete_row(bench: Bench, name: str) -> Row:
    def is_complete(stack: str) -> bool:
        # A task that is exiting has only kernel frames, which both tools are given as complete.
        return bool(ROOTS.search(stack)) or "do_exit" in stack

    summary = bench.summary(workloads.ours(bench, name).path)
    stacks = perf_stacks(bench, workloads.dwarf(bench, name).path)
    return bound_row(f"Complete stacks, {name}", percent,
                     100 * summary["complete_stacks"] / summary["samples"],
                     Figure(100 * sum(map(is_complete, stacks)) / len(stacks)), least=99)


def stacks(bench: Bench) -> Iterator[Row]:
    for name in ("sqlite3", "python3", "g++", "deep"):
        yield complete_row(bench, name)


def in_kernel(bench: Bench) -> Iterator[Row]:
    summary = bench.summary(workloads.ours(bench, "python3").path, "--time", "1-600")
    yield bound_row("Unwound in the kernel after the first second, python3", percent,
                    100 * summary["unwound_in_kernel"] / summary["samples"], NO_PEER, least=99)


def short_processes(bench: Bench) -> Iterator[Row]:
    used = bench.new_path()
    target: Command = [bench.measure, used, "0", "sh", "-c",
                       "for i in $(seq 3000); do /bin/true; done"]

    def seen(recording: workloads.Recording) -> float:
        period_ns: int = bench.summary(recording.path)["period"]
        return 100 * period_ns / figures(used.read_text())["cpu_ns"]

    rate = ("-e", "cpu-clock", "-F", "999")
    yield bound_row("CPU time seen in 3,000 runs of `/bin/true`", percent,
                    seen(workloads.record_with_bpfprof(bench, target, *rate)),
                    Figure(seen(workloads.record_with_perf(bench, target, *rate, "-g"))),
                    least=90, most=110)


def cost_rows(bench: Bench, name: str, cpu: int) -> Iterator[Row]:
    """From the start to a printed report, against `perf record --call-graph dwarf` and report."""
    ours, record = workloads.recording_costs(bench, name)
    race = Race(ours,
                {perf: report if isinstance(report, Failed) else record.then(report)
                 for perf, report in workloads.dwarf_reports(bench, name).perfs.items()},
                by_cpu=True)
    yield race.time_row(f"Own CPU time to a printed report, {name}", cpu)
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (6, 4):
        raise Failed("before Linux 6.4, the kernel only guesses at the size of a BPF map")
    yield race.memory_row(f"Peak memory with BPF maps, {name}", 2)


def cost(bench: Bench) -> Iterator[Row]:
    yield from cost_rows(bench, "g++", cpu=12)
    yield ratio_row("Saved file, g++", size,
                    Figure(workloads.ours(bench, "g++").path.stat().st_size),
                    Figure(workloads.dwarf(bench, "g++").path.stat().st_size), 100)


def other_program(name: str, bench: Bench) -> Iterator[Row]:
    yield complete_row(bench, name)
    yield from cost_rows(bench, name, cpu=8)
    yield workloads.dwarf_reports(bench, name).time_row(
        f"Report on perf's DWARF recording, {name}", 2)


def record_and_report(bench: Bench, perf: Perf, *options: str) -> Usage:
    path = bench.new_path(".data")
    record = bench.run(perf.record(path, "-g", *options))
    return record.then(bench.run([perf.path, "report", "--stdio", "-i", path]))


def start_up(bench: Bench) -> Iterator[Row]:
    race = bench.race(lambda: bench.run([bench.bpfprof, "--", "true"]),
                      lambda perf: record_and_report(bench, perf, "true"))
    yield race.time_row("`-- true`, to its report", 1)


def wait_for_mappings(pid: int) -> None:
    def is_settled() -> bool:
        before = Path(f"/proc/{pid}/maps").read_bytes()
        time.sleep(0.2)
        return before.count(b"\n") > 1000 and before == Path(f"/proc/{pid}/maps").read_bytes()

    wait_until(is_settled, "mapchurn's mappings")


def attach(bench: Bench) -> Iterator[Row]:
    duration = 0.25

    def less_recording(usage: Usage) -> Usage:
        return dataclasses.replace(usage, wall=usage.wall - duration)

    with bench.start([bench.program("mapchurn"), "200000", "600"]) as job:
        pid = job.pid()
        wait_for_mappings(pid)
        options = ("-e", "cpu-clock", "-F", "999", "-p", str(pid))
        race = bench.race(
            lambda: less_recording(bench.run([bench.bpfprof, *options, "-d", str(duration)])),
            lambda perf: less_recording(
                record_and_report(bench, perf, *options, "--", "sleep", str(duration))))
    yield race.time_row("Attaching to `mapchurn`, to a report, less the recording time", 2)


GROUPS = {
    "split": split,
    "stacks": stacks,
    "in-kernel": in_kernel,
    "short-processes": short_processes,
    "cost": cost,
    "start-up": start_up,
    "attach": attach,
    **{name: functools.partial(other_program, name)
       for name in ("xz", "git", "perl", "clang", "server", "rust", "go")},
}
