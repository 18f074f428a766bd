#!/usr/bin/python3
"""Measures how well `bpfprof --diff` tells change from noise, pairs code, and scales.

Recordings are kept in the --data folder and only made if missing, so a change to the analysis can
be judged on the same data. Delete the folder to record again. Needs the right to record.
"""

import argparse
import itertools
import json
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "tests/workloads"
BPFPROF = Path(os.environ.get("BPFPROF", ROOT / "build/bpfprof")).resolve()
PERF = os.environ.get("PERF", "perf")

Word = str | int | Path
Report = dict[str, Any]


def run(*argv: Word) -> None:
    subprocess.run([str(word) for word in argv], check=True, stdin=subprocess.DEVNULL,
                   stdout=subprocess.DEVNULL)


def record(name: str, command: Sequence[Word], hertz: int = 999) -> str:
    path = f"{name}.data"
    if not Path(path).exists():
        run(BPFPROF, "-q", "-F", hertz, "-o", path, "--", *command)
    return path


def compare(old: str, new: str, *options: str) -> Report:
    argv = [str(BPFPROF), "-q", "--format", "json", "--diff", old, new, *options]
    report: Report = json.loads(subprocess.run(argv, check=True, stdout=subprocess.PIPE).stdout)
    return report


def changes(report: Report) -> list[str]:
    """The rows that are called slower or faster."""
    return [row["function"] for row in [report["total"], *report["functions"]]
            if row["verdict"] in ("slower", "faster")]


def tally(label: str, outcomes: Iterable[object]) -> None:
    results = list(outcomes)
    print(f"{label}: {sum(map(bool, results))} of {len(results)}", flush=True)


def false_verdicts(options: argparse.Namespace) -> None:
    """One build against itself."""
    commands: dict[str, list[Word]] = {
        "sqlite3": ["sqlite3", ":memory:", "-init", WORKLOADS / "queries.sql", ".quit"],
        "python3": ["/usr/bin/python3", WORKLOADS / "script.py"],
    }
    for name, command in commands.items():
        runs = [record(f"{name}-{i}", command) for i in range(2 * options.pairs)]
        tally(f"{name}, pairs with a false verdict",
              (changes(compare(old, new)) for old, new in zip(runs[::2], runs[1::2])))
        tally(f"{name}, the same for any two of those runs",
              (changes(compare(old, new)) for old, new in itertools.combinations(runs, 2)))
        tally(f"{name}, the same for three runs a side",
              (changes(compare(",".join(runs[i:i + 3]), ",".join(runs[i + 3:i + 6])))
               for i in range(len(runs) - 5)))


def power(options: argparse.Namespace) -> None:
    """One function of twelve, with about 5,000 samples, is made 20% slower."""
    run("gcc", "-O2", "-g", WORKLOADS / "fixed_work.c", "-o", "fixed_work")
    trial = record("fixed_work-trial", ["./fixed_work", 1000, 100])
    samples = next(row["old_samples"] for row in compare(trial, trial)["functions"]
                   if row["function"] == "target")
    for layout, rounds in ("interleaved", 1000), ("phased", 1):
        reports = [compare(*(record(f"{layout}-{side}-{i}", ["./fixed_work", rounds, percent],
                                    999 * 5000 // samples)
                             for side, percent in (("old", 100), ("new", 120))))
                   for i in range(options.pairs)]
        firsts = [report["functions"][0] for report in reports]
        tally(f"{layout}, found and ranked first",
              ((row["function"], row["verdict"]) == ("target", "slower") for row in firsts))
        tally(f"{layout}, with a false verdict beside it",
              (set(changes(report)) - {"target", "(whole program)"} for report in reports))


def print_pairing(label: str, report: Report) -> None:
    """Counts only blocks with a partner, since `new` and `gone` may or may not be right."""
    def share(side: str, rows: Iterable[Report]) -> str:
        return f"{sum(row[side] for row in rows) / report['total'][side]:.1%}"

    paired = [row for row in report["blocks"] if row["old_start"] and row["new_start"]]
    changed = [row for row in paired if row["status"] == "changed"]
    edits = sorted({f"{Path(row['edited_file']).name}:{line}"
                    for row in changed for line in row["edited_lines"] or []})
    print(f"{label}: paired {share('old', paired)} of old and {share('new', paired)} of new time;",
          f"changed {share('new', changed)}; edited lines {' '.join(edits) or 'none'};",
          f"verdicts on {' '.join(changes(report)) or 'nothing'}", flush=True)


def real_project(options: argparse.Namespace) -> None:
    """Two releases of Lua, each built over the last at one path."""
    if not options.lua:
        print("real project: skipped; give --lua OLD_SRC NEW_SRC")
        return

    def build_and_record(name: str, source: Path, *flags: str) -> str:
        if not Path(f"{name}.data").exists():
            shutil.rmtree("lua-src", ignore_errors=True)
            shutil.copytree(source, "lua-src")
            files = sorted(path for path in Path("lua-src").glob("*.c") if path.name != "luac.c")
            run("gcc", *flags, "-DLUA_USE_POSIX", *files, "-lm", "-o", "lua")
        return record(name, ["./lua", WORKLOADS / "script.lua"], 4999)

    old, new = options.lua
    base = build_and_record("lua-O2", old, "-O2", "-g")
    print_pairing("-O2 against -O3", compare(base, build_and_record("lua-O3", old, "-O3", "-g")))
    print_pairing("the next release", compare(base, build_and_record("lua-next", new, "-O2", "-g")))
    print_pairing("the next release, stripped",
                  compare(build_and_record("lua-stripped", old, "-O2", "-s"),
                          build_and_record("lua-next-stripped", new, "-O2", "-s")))


def many_blocks_source(functions: int, is_edited: bool) -> str:
    """Each function has ten hot blocks; an edit changes one line in ten functions' worth."""
    lines = ["static volatile unsigned long sink;"] + ["/* moved */"] * is_edited
    for f in range(functions):
        lines += [f"__attribute__((noipa)) static void f{f}(long n) {{", "unsigned long x = sink;"]
        for block in range(10):
            extra = " + (x >> 5)" if is_edited and block == 3 and f % 10 == 0 else ""
            lines += ["for (long i = 0; i < n; i++)",
                      f"x = x * {20 * f + 2 * block + 1001} + (x >> 29){extra};"]
        lines += ["sink = x;", "}"]
    calls = [f"f{f}(100000);" for f in range(functions)]
    return "\n".join([*lines, "int main(void) {", *calls, "}", ""])


def milliseconds(*argv: Word) -> float:
    def once() -> float:
        start = time.perf_counter()
        run(*argv)
        return 1000 * (time.perf_counter() - start)

    return statistics.median(once() for _ in range(9))


def speed(options: argparse.Namespace) -> None:
    """Profiles with thousands of hot blocks, against `perf diff` on the same programs."""
    for blocks in 1000, 10000:
        ours, theirs = ([f"blocks-{blocks}-{side}.{ending}" for side in ("old", "new")]
                        for ending in ("data", "perf"))
        for is_edited in False, True:
            if Path(theirs[is_edited]).exists():
                continue
            Path("blocks.c").write_text(many_blocks_source(blocks // 10, is_edited))
            run("gcc", "-O1", "-g", "blocks.c", "-o", "blocks")
            record(ours[is_edited].removesuffix(".data"), ["./blocks"], 25000)
            run(PERF, "--buildid-dir", Path("build-ids").resolve(), "record", "-q", "-g", "-e",
                "cpu-clock", "-F", 25000, "-o", theirs[is_edited], "./blocks")
        print(f"{len(compare(*ours)['blocks'])} hot blocks:",
              f"whole report {milliseconds(BPFPROF, '--diff', *ours):.0f} ms,",
              f"functions {milliseconds(BPFPROF, '--format', 'csv', '--diff', *ours):.0f} ms,",
              "perf diff {:.0f} ms".format(milliseconds(
                  PERF, "--buildid-dir", Path("build-ids").resolve(), "diff", *theirs)), flush=True)


EXPERIMENTS: dict[str, Callable[[argparse.Namespace], None]] = {
    "false": false_verdicts, "power": power, "project": real_project, "speed": speed,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=EXPERIMENTS, action="append")
    parser.add_argument("--data", type=Path, default=ROOT / "build/diff-targets")
    parser.add_argument("--pairs", type=int, default=20)
    parser.add_argument("--lua", nargs=2, type=lambda path: Path(path).resolve(), metavar="SRC",
                        help="the src folders of two releases of Lua")
    options = parser.parse_args()
    options.data.mkdir(parents=True, exist_ok=True)
    os.chdir(options.data)
    for name in options.only or EXPERIMENTS:
        EXPERIMENTS[name](options)


if __name__ == "__main__":
    main()
