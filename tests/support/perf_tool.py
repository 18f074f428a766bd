"""Runs Linux's perf: to make recordings, and as the reference for what they hold."""

import collections
import functools
import os
import re

import pytest

PERF = os.environ.get("PERF", "perf")


def record(sandbox, *command, options=(), events=("cpu-clock",), pipe=False):
    """Records a command, and returns the file. Leaves the user's build-id cache alone."""
    path = sandbox.dir / "perf.data"
    argv = [PERF, "--buildid-dir", sandbox.dir / ".debug", "record", "-q", "--no-bpf-event",
            "-F", "999", *(f"--event={event}" for event in events), *options]
    if pipe:
        with path.open("wb") as out:
            sandbox.execute(*argv, "-o", "-", "--", *command, stdout=out)
    else:
        sandbox.execute(*argv, "-o", path, "--", *command)
    return path


def script(sandbox, path, fields, *options):
    """One line for each sample."""
    return sandbox.execute(PERF, "script", "--force", "--hide-call-graph", "-i", path, "-F",
                           fields, *options).stdout.splitlines()


@functools.cache
def object_name(path):
    """One spelling for an object, which perf and bpfprof write in several."""
    if re.search(r"perf-\d+\.map$|^\[(jit|JIT)|^//anon", path):
        return "generated"
    name = re.sub(r"\.ko(\.\w+)?$", "", os.path.basename(path)).strip("[]").replace("-", "_")
    return "kernel" if name.startswith("kernel") else name


def weights_by_object(sandbox, path, has_period=True):
    """For each event, the sum of periods and the number of samples in each object."""
    periods, counts = (collections.defaultdict(collections.Counter) for _ in range(2))
    for line in script(sandbox, path, "event,ip,dso" + (",period" if has_period else "")):
        found = re.fullmatch(r"\s*(\d+)?\s+(\S+):\s+[0-9a-f]+ \((.*)\)\s*", f" {line}")
        assert found, line
        period, event, name = found.groups()
        periods[event][object_name(name)] += int(period or 1)
        counts[event][object_name(name)] += 1
    return periods, counts


def shares(periods):
    return pytest.approx({name: 100 * period / periods.total() for name, period in periods.items()})


def sum_by_object(rows, column):
    """The same from the rows of `bpfprof --sort object`."""
    sums = collections.Counter()
    for row in rows:
        if row["samples"]:
            sums[object_name(row["object"] or "unknown")] += row[column]
    return sums
