"""Rows on the time and memory that it takes to read a recording."""

import functools
from collections.abc import Iterator
from pathlib import Path

from . import branch_data, workloads
from .bench import RATE, Bench, Race, interleave
from .running import Command, Failed, figures
from .table import NO_PEER, Figure, Row, bound_row, ratio_row, seconds, size, times

# Of heavy-fp. perf and bpfprof spell this name alike.
FUNCTION = "main"

# Ours, and perf's nearest.
VIEWS: dict[str, tuple[Command, Command]] = {
    "Default view": ([], ["report", "--stdio"]),
    "`--tree`": (["--tree"], ["report", "--stdio", "--children", "-g", "caller", "-s", "comm"]),
    "`--callers`": (["--callers", "malloc"],
                    ["report", "--stdio", "--no-children", "-g", "callee", "-S", "malloc"]),
    "`--sort`": (["--sort", "object,function"],
                 ["report", "--stdio", "--no-children", "-g", "none", "-s", "dso,sym"]),
    "`--hierarchy`": (["--hierarchy", "--sort", "comm,object,function"],
                      ["report", "--stdio", "--hierarchy", "-g", "none", "-s", "comm,dso,sym"]),
    "`--annotate`": ([f"--annotate={FUNCTION}"], ["annotate", "--stdio", "-s", FUNCTION]),
    "`--samples`, against `perf script`": (["--samples"], ["script"]),
    "`--info`, against `perf report --header --stats`": (["--info"],
                                                         ["report", "--header", "--stats"]),
    "`--format folded`": (["--format", "folded"],
                          ["report", "--stdio", "--no-children", "-s", "comm",
                           "-g", "folded,0,caller,count"]),
}


def maps_parser(bench: Bench) -> Iterator[Row]:
    took = figures(bench.output([bench.program("maps_parse")]))
    yield ratio_row("Parsing 30,000 lines of maps", seconds, Figure(took["parser_ms"] / 1e3),
                    Figure(took["sscanf_ms"] / 1e3, "an sscanf loop"), 5)


def dwarf(bench: Bench) -> Iterator[Row]:
    for name in ("g++", "heavy"):
        race = workloads.dwarf_reports(bench, name)
        yield race.time_row(f"Report on perf's DWARF recording, {name}", 5, 10)
        yield race.memory_row("Its peak memory", 3)


def mapchurn(bench: Bench) -> Iterator[Row]:
    def race(count: int) -> Race:
        target: Command = [bench.program("mapchurn"), str(count)]
        recording = workloads.record_with_perf(bench, target, *RATE, "-m", "16M")
        return bench.race_reports(recording.path)

    small = race(200_000)
    yield small.time_row("Report on perf's recording of `mapchurn 200000`", 5)
    large = race(2_000_000)
    yield large.time_row("The same with ten times the mappings", 10)
    ours, perf = (after.value / before.value if after.value and before.value else None
                  for before, after in zip(small.figures(small.time), large.figures(large.time)))
    if ours is None:
        raise Failed("no report on mapchurn")
    yield bound_row("Growth in time from the one to the other", times, ours, Figure(perf), most=13)


def lines(bench: Bench) -> Iterator[Row]:
    race = bench.race_reports(workloads.large_binary(bench), ["--sort", "line"], ["-s", "srcline"])
    yield race.time_row("`--sort line`, CPython with debug information", 5)


def types(bench: Bench) -> Iterator[Row]:
    race = bench.race_reports(workloads.large_binary(bench), ["--types"], ["-s", "type"])
    yield race.time_row("`--types`, CPython with debug information", 3)
    target = workloads.for_cpu_seconds(1, [bench.program("types")])
    small = workloads.record_with_perf(bench, target, *RATE).path
    yield bench.race_reports(small, ["--types"], ["-s", "type"]).time_row("`--types`, types.c", 2)


def million(bench: Bench) -> Iterator[Row]:
    recording = workloads.frame_pointer_recording(bench, 15)
    profile = workloads.saved(bench, recording)
    count = f"{bench.summary(profile)['samples']:,} samples"
    race = bench.race_reports(recording)
    yield race.time_row(f"Report on `perf record -g` of heavy, {count}", 10)
    reopened, = interleave([lambda: bench.report([bench.bpfprof, "-i", profile], bench.limit)])
    yield Race(reopened, race.perfs, race.by_cpu).time_row("The same from a saved profile", 20)


def maze(bench: Bench) -> Iterator[Row]:
    """About ten million stack nodes. perf keeps too little of each stack to be compared."""
    recording = workloads.record_with_bpfprof(bench, [bench.program("maze"), "20"]).path
    usage = bench.report([bench.bpfprof, "-i", recording], bench.limit)
    yield bound_row("Peak memory of the report on 20 s of `maze`", size, usage.peak_bytes, NO_PEER,
                    most=150e6)


def branches(bench: Bench) -> Iterator[Row]:
    recording, program = bench.new_path(".data"), bench.program("heavy")
    listing = bench.output(["objdump", "-d", "-j", ".text", "--no-show-raw-insn", program])
    branch_data.write(recording, program, listing, records=1_000_000)
    race = bench.race_reports(recording, ["--branch"], ["-b"])
    yield race.time_row("`--branch` on a million generated hardware records", 5)
    race = bench.race_reports(recording, ["--branch-history"], ["--branch-history"])
    yield race.time_row("`--branch-history` on them", 2)
    yield race.memory_row("Its peak memory", 4)


@functools.cache
def medium(bench: Bench) -> Path:
    return workloads.frame_pointer_recording(bench, 1)


def views(bench: Bench) -> Iterator[Row]:
    source: Command = ["-i", medium(bench)]
    for what, (ours, theirs) in VIEWS.items():
        race = bench.race_commands([*ours, *source], [*theirs, *source])
        yield race.time_row(f"{what}, on `perf record -g` of heavy", 2)


def diff(bench: Bench) -> Iterator[Row]:
    pair = [medium(bench), workloads.frame_pointer_recording(bench, 1)]
    profiles = [workloads.saved(bench, recording) for recording in pair]
    yield bench.race_commands(["--diff", *profiles], ["diff", *pair]).time_row(
        "`--diff` of two runs of heavy, each tool on its own files", 5)
    yield bench.race_commands(["--diff", *pair], ["diff", *pair]).time_row(
        "The same, both on perf's files", 2)


GROUPS = {
    "maps-parser": maps_parser,
    "dwarf": dwarf,
    "mapchurn": mapchurn,
    "lines": lines,
    "types": types,
    "million": million,
    "maze": maze,
    "branches": branches,
    "views": views,
    "diff": diff,
}
