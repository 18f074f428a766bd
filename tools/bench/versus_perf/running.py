"""Runs commands under tools/bench/measure.c, and says what they used."""

import contextlib
import dataclasses
import itertools
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO

Command = Sequence[str | Path]

PATIENCE_SECONDS = 600
POLL_SECONDS = 0.05


class Failed(Exception):
    """A command gave no result. The message fits in a table's cell."""


@dataclasses.dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float
    peak_bytes: float
    orphans_cpu: float = 0
    timed_out: bool = False
    stderr: str = ""

    def then(self, later: "Usage") -> "Usage":
        """The cost of one command followed by another."""
        return Usage(self.wall + later.wall, self.cpu + later.cpu,
                     max(self.peak_bytes, later.peak_bytes), later.orphans_cpu,
                     self.timed_out or later.timed_out)


def figures(text: str) -> dict[str, float]:
    """Reads every "name 12" and "name=1.5"."""
    return {name: float(value) for name, value in re.findall(r"(\w+)[ =](\d+\.?\d*)\b", text)}


def excerpt(text: str) -> str:
    return " ".join(text.split())[:60]


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise Failed(f"gave up waiting for {what}")
        time.sleep(POLL_SECONDS)


class Job:
    """One running command."""

    def __init__(self, process: "subprocess.Popen[bytes]", stem: Path):
        self.process = process
        self.usage_file = stem.with_suffix(".usage")
        self.stderr_file = stem.with_suffix(".stderr")

    def pid(self) -> int:
        wait_until(lambda: self.usage_file.exists() and self.usage_file.stat().st_size > 0,
                   "a command to start")
        return int(figures(self.usage_file.read_text())["pid"])

    def descriptors(self, kind: str) -> list[str]:
        """The fdinfo text of each open descriptor of a kind, such as "bpf-map"."""
        found, pid = [], self.pid()
        with contextlib.suppress(OSError):
            for name in os.listdir(f"/proc/{pid}/fd"):
                with contextlib.suppress(OSError):
                    if kind in os.readlink(f"/proc/{pid}/fd/{name}"):
                        found.append(Path(f"/proc/{pid}/fdinfo/{name}").read_text())
        return found

    def bpf_bytes(self) -> int:
        """What the kernel says that the command's BPF maps and programs take."""
        sizes = {}
        for text in self.descriptors("bpf-"):
            fields = dict(re.findall(r"(\w+):\s+(\S+)", text))
            if "memlock" in fields:
                sizes[fields.get("map_id"), fields.get("prog_id")] = int(fields["memlock"])
        return sum(sizes.values())

    def mapped_bytes(self, kind: str, field: str) -> int:
        """The sum of a field of smaps over the mappings of a kind, such as "bpf-map"."""
        with contextlib.suppress(OSError):
            smaps = Path(f"/proc/{self.pid()}/smaps").read_text()
            return 1024 * sum(map(int, re.findall(rf"(?s){kind}]?\n.*?{field}: +(\d+)", smaps)))
        return 0

    def watch_kernel_memory(self) -> int:
        """Waits for the command's end. Returns what to add to its resident size for the memory
        that it shares with the kernel or keeps there: BPF's, and the rings of perf events.

        The pages of those that it has touched are resident already, and a BPF ring's can be so
        twice, since it is mapped twice. The moment that counts is the one with the most in all.
        """
        total = resident = 0
        while self.process.poll() is None:
            total, resident = max(
                (total, resident),
                (self.bpf_bytes() + self.mapped_bytes("perf_event", "Size"),
                 self.mapped_bytes("bpf-map", "Rss") + self.mapped_bytes("perf_event", "Rss")))
            time.sleep(2 * POLL_SECONDS)
        return total - resident

    def release(self) -> None:
        """Ends the command's standard input."""
        assert self.process.stdin
        self.process.stdin.close()

    def finish(self, statuses: Sequence[int] = (0,)) -> Usage:
        self.release()
        status = self.process.wait()
        stderr = self.stderr_file.read_text(errors="replace")
        timed_out = status == 128 + signal.SIGALRM
        if status > 128 and status not in statuses and not timed_out:
            raise Failed(f"died of {signal.Signals(status - 128).name}")
        if status not in statuses and not timed_out:
            raise Failed(excerpt(stderr) or f"exit status {status}")
        used = figures(self.usage_file.read_text())
        return Usage(used["wall_ns"] / 1e9, used["cpu_ns"] / 1e9, used["peak_kb"] * 1024,
                     used["orphans_cpu_ns"] / 1e9, timed_out, stderr)


class Runner:
    """Runs commands in a scratch folder, which is also their home: perf keeps a cache there."""

    def __init__(self, measure: Path, scratch: Path):
        self.measure = measure
        self.scratch = scratch
        self.serial = itertools.count()
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(scratch), "LC_ALL": "C"}

    def new_path(self, suffix: str = "") -> Path:
        return self.scratch / f"{next(self.serial)}{suffix}"

    @contextlib.contextmanager
    def start(self, command: Command, limit: int = PATIENCE_SECONDS,
              stdout: IO[bytes] | int = subprocess.DEVNULL) -> Iterator[Job]:
        stem = self.new_path()
        with stem.with_suffix(".stderr").open("wb") as stderr, subprocess.Popen(
                [self.measure, stem.with_suffix(".usage"), str(limit), *command],
                stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, cwd=self.scratch,
                env=self.environment, start_new_session=True) as process:
            try:
                yield Job(process, stem)
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)

    def run(self, command: Command) -> Usage:
        with self.start(command) as job:
            return job.finish()

    def report(self, command: Command, limit: int) -> Usage:
        """perf can refuse an option and still exit with 0, so a report must print something."""
        with tempfile.TemporaryFile(dir=self.scratch) as out:
            with self.start(command, limit, out) as job:
                usage = job.finish()
            if not usage.timed_out and not out.tell():
                raise Failed(excerpt(usage.stderr) or "no output")
        return usage

    def output(self, command: Command) -> str:
        path = self.new_path(".stdout")
        with path.open("wb") as out, self.start(command, stdout=out) as job:
            job.finish()
        return path.read_text(errors="replace")
