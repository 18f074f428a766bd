"""Saving: what is on disk after a recording that ends well, badly, or beside another."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import NOBODY, cpu_seconds, percent_with, segments_in, wait_until

SPIN = """
#include <stdlib.h>
#include <time.h>
__attribute__((noinline)) void spin(void) { for (volatile int i = 0; i < 1000000; i++); }
int main(int argc, char **argv)
{
    while (argc < 2 || clock() < atoi(argv[1]) * (CLOCKS_PER_SEC / 1000))
        spin();
}
"""


@pytest.fixture
def spin(bpfprof):
    """A program that runs for the milliseconds of CPU time in its argument, or for ever."""
    return bpfprof.build("spin", source=SPIN)


def saved_files(bpfprof):
    return sorted(path.name for path in bpfprof.dir.glob("*.data*"))


def samples_in(bpfprof, name):
    """0 while the file cannot be opened yet."""
    result = bpfprof.run("--format", "json", "-i", name, status=None)
    return 0 if result.returncode else json.loads(result.stdout)["samples"]


def test_the_saved_profile_gives_the_same_report_without_the_binary(bpfprof, spin):
    live = bpfprof.folded("--", spin, 300)
    spin.unlink()
    assert percent_with(live, ";main;spin") > 50
    assert bpfprof.folded() == live
    with open(bpfprof.dir / "bpfprof.data") as saved:
        assert bpfprof.folded("-i", "-", stdin=saved) == live
    assert "cmp" in bpfprof.run("--annotate=spin").stdout


def test_the_earlier_recording_becomes_old(bpfprof, spin):
    bpfprof.run("-q", "--", spin, 50)
    first = (bpfprof.dir / "bpfprof.data").read_bytes()
    bpfprof.run("-q", "--", spin, 50)
    assert saved_files(bpfprof) == ["bpfprof.data", "bpfprof.data.old"]
    assert (bpfprof.dir / "bpfprof.data.old").read_bytes() == first


def test_a_first_recording_is_saved_even_without_samples(bpfprof):
    bpfprof.run("-q", "-e", "cpu-clock", "-c", 10**10, "-o", "short.data", "--", "true")
    assert bpfprof.json("-i", "short.data")["samples"] == 0


def test_a_failed_recording_replaces_nothing(bpfprof, spin):
    bpfprof.run("-q", "--", spin, 50)
    good = (bpfprof.dir / "bpfprof.data").read_bytes()
    bpfprof.run("--", "./absent", status=127)
    bpfprof.run("-e", "no-such-event", "--", spin, 50, status=125)
    sleeper = bpfprof.spawn("sleep", "1000")
    wait_until(lambda: "(sleep) S" in Path(f"/proc/{sleeper.pid}/stat").read_text())
    bpfprof.run("-p", sleeper.pid, "-d", "0.1", status=None)
    assert saved_files(bpfprof) == ["bpfprof.data"]
    assert (bpfprof.dir / "bpfprof.data").read_bytes() == good


def test_a_killed_recorder_leaves_a_readable_file(bpfprof, spin):
    bpfprof.run("-q", "--", spin, 50)
    earlier = (bpfprof.dir / "bpfprof.data").read_bytes()
    target = bpfprof.spawn(spin)
    recorder = bpfprof.start_recording("-p", target.pid)
    start = cpu_seconds(target.pid)
    wait_until(lambda: cpu_seconds(target.pid) > start + 3)
    recorder.kill()
    recorder.wait()

    assert target.poll() is None
    target.kill()
    assert (bpfprof.dir / "bpfprof.data").read_bytes() == earlier
    stacks = bpfprof.folded("-i", "bpfprof.data.partial")
    assert stacks.total() > 999, "at most two of the three seconds may be missing"
    assert percent_with(stacks, ";main;spin") > 90

    assert "bpfprof.data.partial is left from" in bpfprof.run("--", spin, 50).stderr
    assert bpfprof.folded("-i", "bpfprof.data.partial") == stacks


def test_two_recorders_in_one_folder_keep_both_files(bpfprof, spin):
    targets = [bpfprof.spawn(shutil.copy(spin, bpfprof.dir / name)) for name in ("one", "two")]
    recorders = [bpfprof.start_recording("-p", target.pid) for target in targets]
    for name in ("bpfprof.data.partial", "bpfprof.data.2.partial"):
        wait_until(lambda: samples_in(bpfprof, name))
    for recorder in recorders:
        recorder.send_signal(signal.SIGINT)
    for recorder in recorders:
        assert "is left from" not in recorder.communicate()[1]
        assert recorder.returncode == 0

    assert saved_files(bpfprof) == ["bpfprof.data", "bpfprof.data.old"]
    comms = [{stack.split(";")[0] for stack in bpfprof.folded("-i", name)}
             for name in saved_files(bpfprof)]
    assert comms in ([{"one"}, {"two"}], [{"two"}, {"one"}])


@pytest.mark.parametrize("pages", [1, 3], ids=["from the start", "in the middle"])
def test_a_full_disk_still_gives_the_whole_report(bpfprof, spin, pages):
    (bpfprof.dir / "small").mkdir()
    script = f"""
        mount -t tmpfs -o size={pages * 4}k none small && cd small && echo earlier >bpfprof.data
        "$@"; echo "status $?" >&2; cat bpfprof.data >&2"""
    result = bpfprof.execute("unshare", "--mount", "sh", "-c", script, "sh", bpfprof.program(),
                             "--format", "json", "-F", 4000, "--", spin, 2000)
    assert "No space left on device" in result.stderr
    assert result.stderr.endswith("status 125\nearlier\n")
    assert json.loads(result.stdout)["samples"] == pytest.approx(8000, rel=0.15)


def test_an_unwritable_default_name_still_gives_the_report(bpfprof, spin):
    (bpfprof.dir / "bpfprof.data").mkdir()
    result = bpfprof.run("--", spin, 100)
    assert "will not be saved" in result.stderr
    assert "spin" in result.stdout


def test_an_unwritable_output_stops_before_the_command_runs(bpfprof):
    result = bpfprof.run("-o", "absent/x.data", "--", "touch", "ran", status=125)
    assert "cannot write absent/x.data: No such file" in result.stderr
    assert not (bpfprof.dir / "ran").exists()


@pytest.mark.parametrize("name", ["x.data", "x.folded"])
def test_output_does_not_follow_another_users_link(bpfprof, spin, name):
    victim = bpfprof.dir / "victim"
    victim.write_text("untouched")
    (bpfprof.dir / name).symlink_to(victim)
    os.lchown(bpfprof.dir / name, NOBODY.pw_uid, NOBODY.pw_gid)
    assert "symbolic link" in bpfprof.run("-o", name, "--", spin, 50, status=125).stderr
    assert victim.read_text() == "untouched"


def test_memory_does_not_grow_with_time(bpfprof, spin):
    target = bpfprof.spawn(spin)
    recorder = bpfprof.start_recording("-F", 10000, "--branch", "-p", target.pid)
    start = cpu_seconds(target.pid)

    def heap_kib_after(seconds):
        wait_until(lambda: cpu_seconds(target.pid) > start + seconds)
        status = Path(f"/proc/{recorder.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1])

    # The 90,000 samples in between take 5 MB, and their branch records several times as much.
    early = heap_kib_after(1)
    assert heap_kib_after(10) - early < 4096


def test_a_recording_of_several_segments_reads_as_one(bpfprof):
    report = bpfprof.json("-F", 4000, "--", bpfprof.build("maze"), 3)
    assert segments_in(bpfprof.dir / "bpfprof.data") >= 3
    assert report["samples"] == pytest.approx(12000, rel=0.15)
    assert bpfprof.json() == report

    info = bpfprof.run("--info").stdout
    assert info.count("command ") == 1 and info.count("to the command's end") == 1
    halves = (f"0-{report['duration_ns'] / 2e9}", f"{report['duration_ns'] / 2e9}-100000")
    counts = [bpfprof.json("--time", half)["samples"] for half in halves]
    assert sum(counts) == report["samples"] and min(counts) > report["samples"] / 10


def test_memory_levels_off_however_varied_the_stacks_are(bpfprof):
    target = bpfprof.spawn(bpfprof.build("maze"), 1000)
    recorder = bpfprof.start_recording("-F", 4000, "-p", target.pid)
    partial = bpfprof.dir / "bpfprof.data.partial"

    def peak_kib_after(segments):
        wait_until(lambda: segments_in(partial) > segments)
        status = Path(f"/proc/{recorder.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    # The six segments in between hold 72 MiB of stacks.
    early = peak_kib_after(3)
    assert peak_kib_after(9) - early < 24 * 1024

    recorder.kill()
    recorder.wait()
    report = bpfprof.json("-i", partial)
    assert report["samples"] > 9 * 1500, "1.5 million nodes a segment, at most 1,000 a stack"
    assert {row["function"] for row in report["rows"]} >= {"left", "right"}


def test_the_code_of_ten_thousand_small_hot_functions_is_saved(bpfprof):
    source = r"""
    #include <time.h>
    asm(".macro hot; .type f\\@, @function; f\\@: mov $20000, %eax; 1: dec %eax; jnz 1b;"
        ".fill 50, 1, 0x90; ret; .size f\\@, . - f\\@;"
        ".pushsection .data; .quad f\\@; .popsection; .endm;"
        ".data; table: .text; .rept 10000; hot; .endr");
    extern void (*table[])(void);
    int main(void)
    {
        while (clock() < 3 * CLOCKS_PER_SEC)
            for (int i = 0; i < 10000; i++)
                table[i]();
    }"""
    program = bpfprof.build("many", source=source)
    rows = bpfprof.json("-F", 10000, "--no-branch", "--", program)["rows"]
    program.unlink()
    sampled = {row["function"] for row in rows if row["object"] == "many" and row["self"]}
    assert len(sampled) > 8000
    assert sampled <= {row["function"] for row in bpfprof.json("--blocks")["rows"]}
