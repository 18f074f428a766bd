"""Pieces of the scripts that tests run in a guest, and ways to judge what they print."""

import collections

import pytest
from harness import parse_folded, percent_with

# Reading the kernel's symbols takes an emulated CPU seconds, so many tests leave the kernel out.
BPFPROF = "bpfprof -e cpu-clock:u"
AS_USER = "/usr/bin/setpriv --reuid 1000 --regid 1000 --clear-groups"


def gather(count_once, enough=200):
    """Sums Counters until they are enough to judge: on a busy host, the guest misses most ticks."""
    counts = collections.Counter()
    for _ in range(30):
        counts += count_once()
        if counts.total() >= enough:
            return counts
    pytest.fail(f"too few to judge: {counts}")


def folded(guest, script, enough=200):
    return gather(lambda: parse_folded(guest.run(script).stdout), enough)


def beside(*commands):
    """The start of a script that runs commands in the background, with their ids in $ids."""
    started = "".join(f"{command} >/dev/null & ids=\"$ids $!\"\n" for command in commands)
    return f"trap 'kill $ids' EXIT\n{started}"


def paranoia(level):
    return f"echo {level} >/proc/sys/kernel/perf_event_paranoid\n"


def check_split(stacks):
    assert percent_with(stacks, "[incomplete]") < 5
    assert percent_with(stacks, ";main;sixty;leaf") > percent_with(stacks, ";main;ten;leaf") > 0
    assert percent_with(stacks, "split;_start;") > 50
