"""The programs to profile, and recordings of them, which the groups of rows share."""

import dataclasses
import functools
import sys
from pathlib import Path

from .bench import RATE, Bench, Race, median_usage
from .running import Command, Usage

SOURCES = Path(__file__).resolve().parents[3] / "tests/workloads"

DWARF_MODE = (*RATE, "--call-graph", "dwarf")
RECORDING_ROUNDS = 3

GIT_SCRIPT = """
export GIT_DIR=$(mktemp -d -p .) GIT_WORK_TREE=/usr/include/c++
git init -q && git add -A && git -c user.name=a -c user.email=a@a commit -qm a
git gc -q --aggressive && git log -p --stat
"""


def command(bench: Bench, name: str) -> Command:
    commands: dict[str, Command] = {
        "sqlite3": ["sqlite3", ":memory:", "-init", SOURCES / "queries.sql", ".quit"],
        "python3": [sys.executable, SOURCES / "script.py"],
        "g++": ["g++", "-O2", "-c", SOURCES / "heavy.cpp"],
        "deep": [bench.program("deep"), "1000", "1"],
        "heavy": [bench.program("heavy"), "3000000"],
        "xz": ["xz", "-3", "-T2", "-c", Path(sys.executable).resolve()],
        "git": ["sh", "-ec", GIT_SCRIPT],
        "perl": ["perl", SOURCES / "words.pl"],
        "clang": ["clang", "-O1", "-c", SOURCES / "heavy.cpp"],
        "server": [bench.program("server")],
        "rust": [bench.program("routes")],
        "go": [bench.program("orders")],
    }
    return commands[name]


def disowned(target: Command) -> Command:
    """Runs the target as an orphan, so that its time and memory are not added to the profiler's."""
    return ["sh", "-c", '("$@" 3>&1 >/dev/null &) | cat', "sh", *target]


def for_cpu_seconds(limit: int, target: Command, copies: int = 1) -> Command:
    """A fixed amount of CPU time gives a fixed number of samples, on any machine."""
    return ["sh", "-c", f"ulimit -t {limit}; " + '"$@" & ' * copies + "wait", "sh", *target]


@dataclasses.dataclass(frozen=True)
class Recording:
    path: Path
    usage: Usage


def record_with_perf(bench: Bench, target: Command, *options: str) -> Recording:
    path = bench.new_path(".data")
    usage = bench.run([*bench.recorder.record(path, *options), "--", *target])
    return Recording(path, dataclasses.replace(usage, orphans_cpu=0))


def record_with_bpfprof(bench: Bench, target: Command, *options: str) -> Recording:
    """The usage runs up to the printed report, and includes the BPF maps."""
    path = bench.new_path(".data")
    with bench.start([bench.bpfprof, "-o", path, *options, "--", *target]) as job:
        kernel_bytes = job.watch_kernel_memory()
        usage = job.finish()
    return Recording(path, dataclasses.replace(usage, orphans_cpu=0,
                                               peak_bytes=usage.peak_bytes + kernel_bytes))


@functools.cache
def warmed(bench: Bench, name: str) -> Command:
    """Runs the start of a workload, which brings its files into the page cache."""
    bench.run(["sh", "-c", 'timeout 0.3 "$@"; true', "sh", *command(bench, name)])
    return disowned(command(bench, name))


@functools.cache
def ours(bench: Bench, name: str) -> Recording:
    return record_with_bpfprof(bench, warmed(bench, name), *RATE)


@functools.cache
def dwarf(bench: Bench, name: str) -> Recording:
    return record_with_perf(bench, warmed(bench, name), *DWARF_MODE)


def recording_costs(bench: Bench, name: str) -> tuple[Usage, Usage]:
    """Ours and perf's: medians of the shared recordings and of more that are made in turn."""
    def usage_of(recording: Recording) -> Usage:
        recording.path.unlink()
        return recording.usage

    target = warmed(bench, name)
    our_runs, perf_runs = [ours(bench, name).usage], [dwarf(bench, name).usage]
    for _ in range(1, RECORDING_ROUNDS):
        our_runs.append(usage_of(record_with_bpfprof(bench, target, *RATE)))
        perf_runs.append(usage_of(record_with_perf(bench, target, *DWARF_MODE)))
    return median_usage(our_runs), median_usage(perf_runs)


@functools.cache
def dwarf_reports(bench: Bench, name: str) -> Race:
    return bench.race_reports(dwarf(bench, name).path)


def frame_pointer_recording(bench: Bench, seconds: int) -> Path:
    """`perf record -g` of two copies of heavy, with about 70,000 samples for each second."""
    target = for_cpu_seconds(seconds, [bench.program("heavy-fp"), "2000000000"], copies=2)
    return record_with_perf(bench, target, "-g", "-e", "cpu-clock", "-c", "25000").path


def saved(bench: Bench, recording: Path) -> Path:
    """The same samples, as a profile of bpfprof's."""
    path = bench.new_path(".data")
    bench.run([bench.bpfprof, "-q", "-i", recording, "-o", path])
    return path


@functools.cache
def large_binary(bench: Bench) -> Path:
    """A recording, without stacks, of a CPython that has its debug information."""
    target: Command = ["env", "PYTHONHOME=/usr", bench.program("python-debug"), "-B",
                       SOURCES / "script.py"]
    return record_with_perf(bench, for_cpu_seconds(2, target), *RATE).path
