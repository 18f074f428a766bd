"""Under load, every sample is kept or counted: together they come to the target's CPU time."""

import contextlib
import ctypes
import os
import shutil
import subprocess

import pytest
from harness import WORKLOADS, parse_folded, percent_with, read_line, wait_until

# Runs a command, and writes down the CPU time that it used with its descendants.
METER = r"""
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    struct rusage used;
    if (!fork())
        return execvp(argv[1], argv + 1);
    wait4(-1, NULL, 0, &used);
    fprintf(fopen("cpu-seconds", "w"), "%f", used.ru_utime.tv_sec + used.ru_stime.tv_sec +
        (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6);
}
"""


def record_metered(bpfprof, hz, *command, wrapper=()):
    """The report, and its samples, kept and lost, as a share of those due."""
    report = bpfprof.json("-F", hz, "--", *wrapper, bpfprof.build("meter", METER), *command)
    due = float((bpfprof.dir / "cpu-seconds").read_text()) * hz
    return report, (report["samples"] + report["lost"]) / due


def test_20_khz(bpfprof):
    report, share = record_metered(bpfprof, 20000, bpfprof.build("split"), 2)
    assert share == pytest.approx(1, abs=0.02)
    assert report["complete_stacks"] >= 0.99 * report["samples"]


def test_thousands_of_short_processes(bpfprof):
    report, share = record_metered(bpfprof, 999, "sh", "-c",
                                   "for i in $(seq 3000); do /bin/true; done")
    assert share == pytest.approx(1, abs=0.1)
    assert report["lost"] == 0
    assert report["complete_stacks"] >= 0.95 * report["samples"]


def test_a_storm_of_mappings(bpfprof):
    report, share = record_metered(bpfprof, 999, bpfprof.build("mapchurn"), 200000, 2)
    assert share == pytest.approx(1, abs=0.02)
    assert report["lost"] == 0
    assert report["complete_stacks"] >= 0.99 * report["samples"]


def test_attaching_to_60000_mappings(bpfprof):
    target = bpfprof.spawn(bpfprof.build("mapped", r"""
        #include <fcntl.h>
        #include <stdio.h>
        #include <sys/mman.h>
        __attribute__((noipa)) static void spin(void) { for (;;); }
        int main(void) {
            int fd = open("/proc/self/exe", O_RDONLY);
            for (int i = 0; i < 60000; i++)
                if (mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
                    return 1;
            puts("ready"), fflush(stdout);
            spin();
        }"""))
    assert read_line(target.stdout) == "ready\n"
    assert percent_with(bpfprof.folded("-p", target.pid, "-d", 1), ";main;spin") > 99


def test_a_million_unwind_rows(bpfprof):
    report, share = record_metered(bpfprof, 999, "clang++", "-O2", "-c", WORKLOADS / "heavy.cpp")
    assert share == pytest.approx(1, abs=0.02)
    assert report["lost"] == 0
    assert report["complete_stacks"] >= 0.99 * report["samples"]
    assert report["unwound_in_kernel"] >= 0.8 * report["samples"]


def test_samples_that_find_no_room_are_counted(bpfprof):
    """The command stops the profiler for as long as it runs, so that the ring fills."""
    wrapper = ["sh", "-c", 'kill -STOP $PPID; "$@"; kill -CONT $PPID', "sh"]
    report, share = record_metered(bpfprof, 4000, bpfprof.build("split"), 2, wrapper=wrapper)
    assert report["lost"] > 1000
    assert share == pytest.approx(1, abs=0.02)


def peak_megabytes(bpfprof, *args):
    bpfprof.execute("time", "-f", "%M", "-o", "peak", bpfprof.program(), "-q", *args)
    return int((bpfprof.dir / "peak").read_text()) / 1024


def test_a_flood_of_stack_copies_ends_once_the_rules_are_published(bpfprof):
    """Each copy is megabytes long, so the next arrives before the reader is done with it."""
    target = bpfprof.spawn("bash", "-c", "f() { if [ $1 -gt 0 ]; then f $(($1-1)); "
                           "else echo ready; while :; do :; done; fi; }; f 4000")
    assert read_line(target.stdout) == "ready\n"
    assert peak_megabytes(bpfprof, "--per-task", "-p", target.pid, "-d", 3) < 200
    report = bpfprof.json("--time", "2-")
    assert report["unwound_in_kernel"] >= 0.99 * report["samples"] > 0


def test_more_libraries_than_bpf_has_ranges_for(bpfprof):
    """It calls each of 200 for a moment, and then stays in the last."""
    library = bpfprof.build("spin", "void spin(long n) { while (n--) asm volatile(\"\"); }",
                            ["-shared", "-fPIC"])
    for i in range(200):
        shutil.copy(library, bpfprof.dir / f"{i}.so")
    bpfprof.run("-q", "-F", 4000, "--", bpfprof.build("many", r"""
        #include <dlfcn.h>
        #include <stdio.h>
        #include <time.h>
        int main(void) {
            for (int i = 0; i < 200; i++) {
                char path[32];
                sprintf(path, "./%d.so", i);
                void (*spin)(long) = dlsym(dlopen(path, RTLD_NOW), "spin");
                for (clock_t end = clock() + (i < 199 ? 2000 : 1500000); clock() < end;)
                    spin(100000);
            }
        }"""))
    report = bpfprof.json("--object", "199.so")
    assert report["unwound_in_kernel"] >= 0.9 * report["samples"] > 1000


@contextlib.contextmanager
def main_thread_stopped(pid):
    """A signal would stop the other threads too."""
    seize, interrupt, detach = 0x4206, 0x4207, 17
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, pid, None, None) == 0 and ptrace(interrupt, pid, None, None) == 0
    os.waitpid(pid, 0)
    try:
        yield
    finally:
        ptrace(detach, pid, None, None)


def test_a_program_that_is_deleted_while_the_engine_is_busy_is_named(bpfprof):
    program = bpfprof.build("split")
    recorder = bpfprof.start_recording(
        "--format", "folded", "--", "sh", "-c",
        f"read go; {program} 0.3; rm {program}; touch gone; read end", stdin=subprocess.PIPE)
    with main_thread_stopped(recorder.pid):
        print("go", file=recorder.stdin, flush=True)
        wait_until((bpfprof.dir / "gone").exists)
    out, _ = recorder.communicate("end\n")
    assert percent_with(parse_folded(out), ";main;sixty;leaf") > 40


def test_stacks_that_are_never_alike_are_copied_and_still_whole(bpfprof):
    bpfprof.run("-q", "-F", 4000, "--", bpfprof.build("stolen_varied"), 2)
    late = ("--time", "1-", "--focus", "^watch$")
    report = bpfprof.json(*late)
    assert report["unwound_in_kernel"] < 0.1 * report["samples"]
    assert report["complete_stacks"] == report["samples"]
    assert {stack.count(";step_") for stack in bpfprof.folded(*late)} == {41}
