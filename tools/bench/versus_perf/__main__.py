"""Runs bpfprof beside perf, and prints a Markdown table of the figures and their targets."""

import argparse
import os
import platform
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from . import rows_overhead, rows_reading, rows_recording, rows_turnover, table
from .bench import RACE_ROUNDS, Bench
from .running import Failed

GROUPS: dict[str, Callable[[Bench], Iterator[table.Row]]] = {
    **rows_overhead.GROUPS, **rows_recording.GROUPS, **rows_reading.GROUPS, **rows_turnover.GROUPS}


def words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--perf", type=words, required=True, help="one perf or several")
    parser.add_argument("--only", type=words, default=[], help="names of rows")
    parser.add_argument("--clock", choices=("wall", "cpu"), default="wall")
    parser.add_argument("--limit", type=int, required=True, help="seconds that a report may take")
    arguments = parser.parse_args()
    for name in arguments.only:
        if name not in GROUPS:
            parser.error(f"no rows are named {name}; there are {', '.join(GROUPS)}")
    for perf in arguments.perf:
        if not shutil.which(perf):
            parser.error(f"cannot run {perf}; name a perf with PERF=")
    return arguments


def preamble(bench: Bench) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    perfs = " and ".join(".".join(map(str, perf.version)) for perf in bench.perfs)
    return (f"{bench.output([bench.bpfprof, '--version']).strip()} beside perf {perfs}, on "
            f"{os.cpu_count()} CPUs ({model[1] if model else platform.machine()}) with "
            f"{memory / 2**30:.0f} GiB and Linux {platform.release()}; load "
            f"{os.getloadavg()[0]:.1f} at the start.\n"
            f"Times are {'CPU' if bench.by_cpu else 'elapsed'} times unless the row says "
            f"otherwise, and medians of up to {RACE_ROUNDS} interleaved runs.\n"
            "The ratio is perf's figure over bpfprof's, for whichever perf was fastest.\n")


def run_group(bench: Bench, name: str) -> bool:
    try:
        for row in GROUPS[name](bench):
            print(table.markdown(name, row), flush=True)
    except Failed as failure:
        print(table.markdown(name, table.Row(f"Not measured: {failure}", "")), flush=True)
        return False
    return True


def main() -> int:
    """A missed target is a result. Only a row that could not be measured is a failure."""
    arguments = parse_arguments()
    start = time.monotonic()
    perfs = [os.path.abspath(shutil.which(perf) or perf) for perf in arguments.perf]
    with tempfile.TemporaryDirectory(prefix="bpfprof-bench-") as scratch:
        bench = Bench(arguments.build.resolve(), Path(scratch), perfs, arguments.clock == "cpu",
                      arguments.limit)
        print(preamble(bench), table.heading(), sep="\n", flush=True)
        measured = [run_group(bench, name) for name in arguments.only or GROUPS]
    print(f"\nThe run took {time.monotonic() - start:.0f} s.")
    return 0 if all(measured) else 1


sys.exit(main())
