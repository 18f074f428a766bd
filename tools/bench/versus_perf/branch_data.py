"""Writes the perf.data that `perf record -b -g` would, on a machine without branch hardware.

The branches are a seeded random walk over a real program's jumps, calls and returns.
"""

import bisect
import collections
import itertools
import random
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

BASE = 0x5555_5555_4000
PID = 1000
DEPTH = 32
MAX_CALLS = 24
SAMPLES_PER_ROUND = 500
SAMPLES_PER_WALK = 4

RECORD_COMM, RECORD_SAMPLE, RECORD_MMAP2, RECORD_FINISHED_ROUND = 3, 9, 10, 68
MISC_USER = 2
CONTEXT_USER = 2**64 - 512
# IP, TID, TIME, CALLCHAIN, PERIOD and BRANCH_STACK.
SAMPLE_TYPE = 0x1 | 0x2 | 0x4 | 0x20 | 0x100 | 0x800
# User, any branch, with its type.
BRANCH_SAMPLE_TYPE = 0x1 | 0x8 | 0x10000
# mmap, comm, sample_id_all and mmap2.
ATTR_FLAGS = 1 << 8 | 1 << 9 | 1 << 18 | 1 << 23
ATTR_SIZE = 128
FEATURE_BRANCH_STACK = 15
CONDITIONAL, JUMP, CALL, RETURN = 1, 2, 4, 6


class Branch(NamedTuple):
    address: int
    kind: int
    target: int | None
    following: int
    odds: float


class Program:
    def __init__(self, listing: str, chance: random.Random):
        """Reads the output of `objdump -d`."""
        self.functions = [int(start, 16) for start in re.findall(r"(?m)^(\w+) <", listing)]
        self.branches = []
        code = re.findall(r"(?m)^ +(\w+):\t(?:notrack )?(\w+) *(?:([0-9a-f]+) <)?", listing)
        for (address, name, operand), (following, _, _) in itertools.pairwise(code):
            kind = {"jmp": JUMP, "call": CALL, "ret": RETURN}.get(name, CONDITIONAL)
            target = int(operand, 16) if operand else None
            if target is not None and target < self.functions[0]:
                target = None
            if kind != CONDITIONAL or name.startswith("j"):
                odds = chance.choice((0.02, 0.1, 0.5, 0.9)) if kind == CONDITIONAL else 1
                self.branches.append(Branch(int(address, 16), kind, target, int(following, 16),
                                            odds))
        self.addresses = [branch.address for branch in self.branches]

    def walk(self, chance: random.Random, calls: list[int]) -> Iterator[tuple[Branch, int]]:
        """Taken branches and their targets, from some function's start. Keeps `calls` current."""
        at = chance.choice(self.functions)
        while True:
            branch = self.branches[bisect.bisect_left(self.addresses, at) % len(self.branches)]
            at = branch.following
            if branch.kind == CALL:
                if branch.target is None or len(calls) == MAX_CALLS:
                    continue
                calls.append(at)
            if chance.random() < branch.odds:
                if branch.kind == RETURN and calls:
                    at = calls.pop()
                else:
                    at = branch.target or chance.choice(self.functions)
                yield branch, at


def record(kind: int, body: bytes) -> bytes:
    return struct.pack("<IHH", kind, MISC_USER, 8 + len(body)) + body


def named_record(kind: int, fields: bytes, name: str) -> bytes:
    text = name.encode()
    task = struct.pack("<II", PID, PID)
    return record(kind, task + fields + text + bytes(8 - len(text) % 8) + task + bytes(8))


def samples(program: Program, chance: random.Random) -> Iterator[bytes]:
    for number in itertools.count():
        if number % SAMPLES_PER_WALK == 0:
            calls: list[int] = []
            walk = program.walk(chance, calls)
        entries: collections.deque[bytes] = collections.deque()
        for branch, at in itertools.islice(walk, DEPTH):
            missed = branch.kind == CONDITIONAL and chance.random() < 0.05
            flags = (1 if missed else 2) | chance.randint(1, 30) << 4 | branch.kind << 20
            entries.appendleft(struct.pack("<3Q", BASE + branch.address, BASE + at, flags))
        chain = [CONTEXT_USER, *(BASE + address for address in (at, *reversed(calls)))]
        body = struct.pack(f"<QIIQQQ{len(chain)}QQ", BASE + at, PID, PID, (number + 1) * 250_000,
                           1_000_000, len(chain), *chain, DEPTH)
        yield record(RECORD_SAMPLE, body + b"".join(entries))
        if number % SAMPLES_PER_ROUND == SAMPLES_PER_ROUND - 1:
            yield record(RECORD_FINISHED_ROUND, b"")


def write(path: Path, binary: Path, listing: str, records: int) -> None:
    """The binary must be position-independent, with addresses that equal its file offsets."""
    chance = random.Random(1)
    count = records // DEPTH
    mapping = struct.pack("<QQQ24xII", BASE, binary.stat().st_size, 0, 5, 2)
    data = b"".join([
        named_record(RECORD_COMM, b"", binary.name),
        named_record(RECORD_MMAP2, mapping, str(binary)),
        *itertools.islice(samples(Program(listing, chance), chance),
                          count + count // SAMPLES_PER_ROUND)])
    # The cycles event, and an empty list of its ids.
    attr = struct.pack("<IIQQQQQ24xQ", 0, ATTR_SIZE, 0, 1_000_000, SAMPLE_TYPE, 0, ATTR_FLAGS,
                       BRANCH_SAMPLE_TYPE).ljust(ATTR_SIZE + 16, b"\0")
    header = struct.Struct("<8s6Q16xQ24x")
    data_offset = header.size + len(attr)
    features = struct.pack("<QQ", data_offset + len(data) + 16, 0)
    path.write_bytes(header.pack(b"PERFILE2", header.size, len(attr), header.size, len(attr),
                                 data_offset, len(data), 1 << FEATURE_BRANCH_STACK)
                     + attr + data + features)
