"""Reads recordings that perf makes of our own workloads."""

import os
import shutil
import signal
import struct
from collections import Counter

import perf_tool
import pytest
from harness import percent_with, wait_until

DWARF = ["--call-graph", "dwarf"]


def assert_split_is_whole(stacks):
    assert percent_with(stacks, "_start;") > 90
    for caller, share in (("sixty", 60), ("thirty", 30), ("ten", 10)):
        assert percent_with(stacks, f";main;{caller};leaf") == pytest.approx(share, abs=12)


def record_split(bpfprof, seconds=0.4, **options):
    return perf_tool.record(bpfprof, bpfprof.build("split"), seconds, **options)


@pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("packing", [[], ["-z"]], ids=["plain", "zstd"])
def test_stack_dumps_are_walked_to_the_root(bpfprof, packing, pipe):
    path = record_split(bpfprof, options=DWARF + packing, pipe=pipe)
    assert_split_is_whole(bpfprof.folded("-i", path))


def test_stack_dumps_of_a_32_bit_program(bpfprof):
    source = """
        __attribute__((noipa)) void leaf(void) { for (volatile int i = 0; i < 100000000; i++); }
        __attribute__((noipa)) void middle(void) { leaf(); __asm__(""); }
        void _start(void) { middle(); __asm__("int $0x80" : : "a"(1), "b"(0)); }
    """
    program = bpfprof.build("small", source, flags=["-m32", "-static", "-nostdlib"])
    stacks = bpfprof.folded("-i", perf_tool.record(bpfprof, program, options=DWARF))
    assert percent_with(stacks, "_start;middle;leaf") > 70


def test_build_ids_in_the_mappings_need_no_note(bpfprof):
    path = record_split(bpfprof, options=DWARF + ["--buildid-mmap"], pipe=True)
    assert_split_is_whole(bpfprof.folded("-i", path))
    assert "assumed unchanged" not in bpfprof.run("-i", path, "--info").stderr


def test_reads_standard_input(bpfprof):
    path = record_split(bpfprof, 0.1, options=DWARF, pipe=True)
    piped = bpfprof.run("-i", "-", "--format", "folded", input=path.read_bytes())
    assert piped.stdout.decode() == bpfprof.run("-i", path, "--format", "folded").stdout


def test_frame_pointer_chains(bpfprof):
    program = bpfprof.build("deep", flags=["-O0", "-fno-omit-frame-pointer"])
    stacks = bpfprof.folded("-i", perf_tool.record(bpfprof, program, 20, 0.2, options=["-g"]))
    assert percent_with(stacks, ";main;" + "descend;" * 20 + "spin") > 80


def test_a_stack_beyond_the_dump_is_marked(bpfprof):
    path = perf_tool.record(bpfprof, bpfprof.build("deep"), 100, 0.2, options=DWARF)
    assert percent_with(bpfprof.folded("-i", path), "deep;[incomplete];descend;descend") > 80


@pytest.mark.parametrize("events", [["cpu-clock", "page-faults"], ["{cpu-clock,page-faults}:S"]])
def test_samples_and_shares_per_event_equal_perfs(bpfprof, events):
    path = perf_tool.record(bpfprof, bpfprof.build("mapchurn"), 3000, 0.1, events=events)
    periods, counts = perf_tool.weights_by_object(bpfprof, path)
    assert len(counts) == 2
    for event in counts:
        rows = bpfprof.json("-i", path, "-e", event, "--sort", "object")["rows"]
        assert perf_tool.sum_by_object(rows, "samples") == counts[event]
        assert perf_tool.sum_by_object(rows, "percent") == perf_tool.shares(periods[event])


@pytest.mark.parametrize("pipe", [False, True], ids=["by build id", "by inode"])
def test_a_replaced_binary_gives_no_names(bpfprof, pipe):
    path = record_split(bpfprof, 0.1, options=["--no-buildid-cache"], pipe=pipe)
    program = bpfprof.dir / "split"
    in_root = bpfprof.dir / "root" / program.relative_to("/")
    in_root.parent.mkdir(parents=True)
    program.rename(in_root)
    bpfprof.build("deep").rename(program)

    result = bpfprof.run("-i", path, "--format", "folded")
    assert "[split+0x" in result.stdout and "descend" not in result.stdout
    assert str(program) in bpfprof.run("-i", path, "--info").stdout
    assert percent_with(bpfprof.folded("-i", path, "--symfs", "root"), ";leaf") > 80


def test_finds_a_deleted_binary_in_perfs_cache(bpfprof):
    path = record_split(bpfprof, options=DWARF)
    (bpfprof.dir / "split").unlink()
    assert_split_is_whole(bpfprof.folded("-i", path, env={"HOME": str(bpfprof.dir)}))
    shutil.rmtree(bpfprof.dir / ".debug")
    assert percent_with(bpfprof.folded("-i", path, env={"HOME": str(bpfprof.dir)}), "leaf") == 0


def test_the_file_of_a_killed_perf_opens(bpfprof):
    path = bpfprof.dir / "perf.data"
    perf = bpfprof.spawn(perf_tool.PERF, "record", "-q", "--no-bpf-event", "-e", "cpu-clock",
                         "-F", 999, *DWARF, "-o", path, bpfprof.build("split"), 60)
    wait_until(lambda: path.exists() and path.stat().st_size > 4 << 20, "some samples")
    os.killpg(perf.pid, signal.SIGKILL)
    perf.wait()
    assert_split_is_whole(bpfprof.folded("-i", path))
    for output in ([], ["--samples"], ["--format", "folded"], ["--format", "csv"]):
        result = bpfprof.run("-i", path, *output)
        assert "truncated" in result.stderr and "truncated" not in result.stdout
    assert any("truncated" in note for note in bpfprof.json("-i", path)["notes"])
    assert not bpfprof.run("-q", "-i", path, "--format", "csv").stderr


def test_a_pipe_from_this_boot_has_the_kernels_names(bpfprof):
    path = perf_tool.record(bpfprof, "dd", "if=/dev/zero", "of=/dev/null", "count=200000",
                            options=["-g"], pipe=True)
    kernel = [name for stack in bpfprof.folded("-i", path) for name in stack.split(";")
              if name.endswith("_[k]")]
    if not kernel:
        pytest.skip("the kernel may not be sampled")
    assert "do_syscall_64_[k]" in kernel

    release = os.uname().release.encode()
    path.write_bytes(path.read_bytes().replace(release, b"0" + release[1:]))
    assert percent_with(bpfprof.folded("-i", path), "do_syscall_64") == 0


def test_info_tells_of_the_recording(bpfprof):
    info = bpfprof.run("-i", record_split(bpfprof, 0.05), "--info").stdout
    for text in (os.uname().nodename, os.uname().release, "cpu-clock", "split 0.05"):
        assert text in info


@pytest.mark.parametrize("view", [
    ["--info"], ["--info", "--focus", "thirty"], ["--info", "--ignore", "thirty"], ["--types"],
    ["--types", "--sort", "function,type"], ["--sort", "comm,object"], ["--hierarchy"],
    ["--info", "--format", "folded"], ["--format", "json"], ["--tree"], ["--callers", "leaf"],
    ["--sort", "file"], ["--sort", "comm,line"], ["--samples", "--format", "csv"],
], ids=" ".join)
def test_reading_only_what_a_view_needs_changes_nothing(bpfprof, view):
    path = record_split(bpfprof, 0.1, options=DWARF)
    read_in_full = bpfprof.run("-i", path, *view, "-o", "whole.data").stdout
    assert read_in_full and bpfprof.run("-i", path, *view).stdout == read_in_full


@pytest.mark.parametrize("name", ["out.pb.gz", "out.svg", "out.folded"])
def test_an_export_gets_all_that_it_needs(bpfprof, name):
    path = record_split(bpfprof, 0.1, options=DWARF)
    bpfprof.run("-i", path, "--info", "-o", name, "-o", "whole.data")
    read_in_full = (bpfprof.dir / name).read_bytes()
    bpfprof.run("-i", path, "--info", "-o", name)
    assert (bpfprof.dir / name).read_bytes() == read_in_full


def test_files_read_together_each_get_their_own_build(bpfprof):
    source = """
        __attribute__((noipa)) void NAME(void) { for (volatile int i = 0; i < 100000000; i++); }
        int main(void) { NAME(); return 0; }
    """
    for name in ("before", "after"):
        program = bpfprof.build("app", source.replace("NAME", name))
        perf_tool.record(bpfprof, program).rename(bpfprof.dir / f"{name}.data")
        program.unlink()
    cache = {"HOME": str(bpfprof.dir)}
    alone = [bpfprof.folded("-i", f"{name}.data", env=cache) for name in ("before", "after")]
    assert percent_with(alone[0], "before") > 50 and percent_with(alone[1], "after") > 50
    together = bpfprof.folded("-i", "before.data", "-i", "after.data", env=cache)
    assert Counter(together) == Counter(alone[0]) + Counter(alone[1])


def test_memory_does_not_grow_with_the_file(bpfprof):
    def peak_and_size(seconds):
        path = record_split(bpfprof, seconds, options=["--call-graph", "dwarf,32768", "-m", "4M"])
        peak_kib = bpfprof.execute("/usr/bin/time", "-f", "%M", bpfprof.program(), "-q", "-i",
                                   path, "--format", "folded").stderr.split()[-1]
        return int(peak_kib) << 10, path.stat().st_size

    (small_peak, small_size), (large_peak, large_size) = peak_and_size(0.3), peak_and_size(2)
    assert large_peak - small_peak < (large_size - small_size) / 3


def test_refuses_a_recording_of_counts(bpfprof):
    bpfprof.execute(perf_tool.PERF, "stat", "record", "-e", "task-clock", "-o", "counts", "true")
    assert "perf stat record" in bpfprof.run("-i", "counts", status=1).stderr


def zstd_block(is_run, size, content):
    return (size << 3 | is_run << 1).to_bytes(3, "little") + content


def compressed_file(blocks):
    """A pipe-mode file of one event that samples the time alone, and one zstd frame."""
    def record(kind, body):
        return struct.pack("<IHH", kind, 0, 8 + len(body)) + body

    attr = struct.pack("<IIQQQQQ16x", 1, 64, 0, 1, 4, 0, 1 << 18)
    frame = b"\x28\xb5\x2f\xfd\x00\x38" + blocks
    pieces = (record(81, frame[at:at + 60000]) for at in range(0, len(frame), 60000))
    return b"PERFILE2" + struct.pack("<Q", 16) + record(64, attr) + b"".join(pieces)


LARGEST_SAMPLE = (zstd_block(0, 16, struct.pack("<IHHQ", 9, 2, 65528, 1))
                  + zstd_block(1, 65512, b"\0"))


@pytest.mark.parametrize("block, reason", [(zstd_block(1, 1 << 17, b"\x40"), "expands more than"),
                                           (LARGEST_SAMPLE, "out of order")], ids=["ratio", "held"])
def test_refuses_gigabytes_of_compressed_records(bpfprof, block, reason):
    (bpfprof.dir / "bomb").write_bytes(compressed_file(block * 200000))
    result = bpfprof.execute("prlimit", f"--as={1 << 30}", "--cpu=20", bpfprof.program(), "-i",
                             "bomb", status=1)
    assert reason in result.stderr
