"""Branch records from the emulator, through the real BPF program."""

import collections
import re
import signal

import pytest

from harness import NOBODY, read_line, use_cpu

# The timer never carries hardware records, so these are emulated on any machine.
EMULATE = ("--branch", "-e", "cpu-clock", "-F", 4000)

# Runs choose() until told, then changes it to call second() in place of first(), and runs on.
PATCHED = r"""
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile sig_atomic_t told;
static volatile long sink;
static void tell(int signal) { told = 1; }
__attribute__((noipa)) void first(void) { sink++; }
__attribute__((noipa)) void second(void) { sink--; }
void choose(void);
asm(".text; .globl choose; .type choose, @function; choose: call first; ret; .size choose, 6");

__attribute__((noipa)) static void before(void) { while (!told) choose(); }
__attribute__((noipa)) static void after(void) { for (;;) choose(); }

int main(int argc, char **argv)
{
    char *operand = (char *)choose + 1, *page = (char *)((long)operand & -4096);
    int distance = (char *)second - (operand + 4);

    signal(SIGUSR1, tell);
    before();
    if (!strcmp(argv[1], "mprotect")) {
        mprotect(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
        memcpy(operand, &distance, 4);
        mprotect(page, 4096, PROT_READ | PROT_EXEC);
    } else if (pwrite(open("/proc/self/mem", O_WRONLY), &distance, 4, (long)operand) != 4) {
        return 1;
    }
    puts("patched");
    fflush(stdout);
    after();
}
"""

# Branches on a word of ordinary memory, then on one in the ring of a perf event of its own, which
# the kernel maps as it does a device's memory.
DEVICE = r"""
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static volatile long sink;
__attribute__((noipa)) static void saw_memory(void) { sink++; }
__attribute__((noipa)) static void saw_device(void) { sink++; }

int main(void)
{
    struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE, .size = sizeof(attr),
                                    .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1 };
    int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    volatile int *device = mmap(NULL, 8192, PROT_READ, MAP_SHARED, fd, 0);
    volatile int *memory = mmap(NULL, 8192, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    while (clock() < CLOCKS_PER_SEC / 2)
        for (int i = 0; i < 100000; i++) {
            if (!*memory)
                saw_memory();
            if (!*device)
                saw_device();
        }
    return 0;
}
"""

# Runs through PIECES calls, of four operations each, for as many milliseconds as its argument says.
SPRAWL = r"""
#include <stdlib.h>
#include <time.h>
#define TEXT(x) #x
#define QUOTE(x) TEXT(x)
void sprawl(void);
asm(".text; .type sprawl, @function; sprawl: .cfi_startproc; .rept " QUOTE(PIECES) ";"
    "add $1, %rax; call " QUOTE(CALLED) "; .endr; ret; .cfi_endproc; .size sprawl, . - sprawl");
__attribute__((noipa)) void CALLED(void) {}
__attribute__((noipa)) void late(long until) { while (clock() < until) sprawl(); }
int main(int argc, char **argv)
{
    long until = atol(argv[1]) * (CLOCKS_PER_SEC / 1000);
    while (clock() < until / 4 * 3)
        sprawl();
    late(until);
    return 0;
}
"""

SPINNER = """
#include <time.h>
static volatile long sink;
__attribute__((noipa)) void one(void) { sink++; }
__attribute__((noipa)) void two(void) { sink++; }
int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 2)
        for (int i = 0; i < 100000; i++)
            CALLED();
}
"""


def calls_to(report):
    """How often each function was called or jumped to from another."""
    counts = collections.Counter()
    for row in report["rows"]:
        if row["type"] != "return" and row["from_function"] != row["to_function"]:
            counts[row["to_function"]] += row["count"]
    return counts


def ends_of(report):
    return collections.Counter({row["reason"]: row["traces"] for row in report["trace_ends"]})


def trips_of(report, function):
    return next(loop["trips"] for loop in report["loops"] if loop["function"] == function)


def test_odds_and_trips_of_branchy(bpfprof):
    report = bpfprof.json(*EMULATE, "--", bpfprof.build("branchy"), 2)
    calls = calls_to(report)

    assert report["branch_source"] == "emulated"
    assert calls["common"] / (calls["common"] + calls["rare"]) == pytest.approx(0.7, abs=0.03)
    assert (calls["target_a"] / (calls["target_a"] + calls["target_b"])
            == pytest.approx(0.8, abs=0.03))
    assert trips_of(report, "five_trips") == pytest.approx(5, abs=0.5)
    assert all(row["mispredicted"] is None for row in report["rows"])


def test_a_default_recording_traces_one_sample_in_sixteen(bpfprof):
    target = bpfprof.spawn(bpfprof.build("branchy"), 1000)
    bpfprof.record_for(target.pid, 1.5, "-e", "cpu-clock", "-F", 2000)
    report = bpfprof.json("--branch")

    assert report["traces"] / report["samples"] == pytest.approx(1 / 16, rel=0.4)
    assert calls_to(report)["five_trips"] > 0, (ends_of(report), report["notes"])


def test_no_branch_takes_none(bpfprof):
    bpfprof.run("--no-branch", "--", bpfprof.build("branchy"), 0.2)
    assert bpfprof.json("--branch")["branch_source"] == "none"


def test_without_bpf_the_report_says_why_there_are_none(bpfprof):
    result = bpfprof.run(*EMULATE, "--", bpfprof.build("branchy"), 0.2, user=NOBODY)
    assert "emulating them needs BPF" in " ".join((result.stdout + result.stderr).split())


def test_integer_loops_around_floating_point_are_traced(bpfprof):
    # With errno to set, each sqrt() would be guarded by a branch on a floating-point value.
    program = bpfprof.build("nbody", flags=["-fno-math-errno", "-lm"])
    report = bpfprof.json(*EMULATE, "--", program, 1)

    assert trips_of(report, "dot") == pytest.approx(8, rel=0.15)
    assert trips_of(report, "pull") == pytest.approx(12, rel=0.15)


def test_a_branch_on_floating_point_is_not_guessed(bpfprof):
    report = bpfprof.json(*EMULATE, "--", bpfprof.build("nbody", flags=["-lm"]), 0.5)
    coverage = next(row for row in report["coverage"] if row["function"] == "pull")

    assert coverage["early_end"] == "unknown_branch"


def test_idioms_are_followed_and_the_target_is_unharmed(bpfprof):
    program = bpfprof.build("idioms")
    result = bpfprof.run("-q", *EMULATE, "--", program, 1)
    calls = calls_to(bpfprof.json("--branch"))
    counts = [calls[f"reached_{idiom}"] for idiom in
              ("jump_table", "thread_local", "rep_string", "vector_move", "library_call")]

    assert result.stdout == bpfprof.execute(program, 0.01).stdout
    assert calls["wrong"] == 0
    assert min(counts) > max(counts) / 4 > 0


@pytest.mark.parametrize("means", ["mprotect", "debugger"])
def test_patched_code_is_not_traced_as_it_was(bpfprof, means):
    target = bpfprof.spawn(bpfprof.build("patched", PATCHED), means)
    recorder = bpfprof.start_recording("-p", target.pid, *EMULATE)
    use_cpu(target.pid, 0.7)
    target.send_signal(signal.SIGUSR1)
    assert read_line(target.stdout) == "patched\n"
    use_cpu(target.pid, 0.2)
    target.kill()
    assert recorder.wait() == 0

    assert calls_to(bpfprof.json("--branch", "--focus", "^before$"))["first"] > 0
    after = bpfprof.json("--branch", "--focus", "^after$")
    assert after["branch_records"] == 0
    assert set(+ends_of(after)) == {"mutable_code"}


def test_a_file_rewritten_in_place_is_translated_again(bpfprof):
    for name in ("one", "two"):
        bpfprof.build(name, SPINNER, flags=[f"-DCALLED={name}"])
    script = "cp one app && ./app && ln app again && cat two >app && ./again"
    bpfprof.run(*EMULATE, "--", "sh", "-c", script)

    assert calls_to(bpfprof.json("--branch", "--comm", "app"))["one"] > 0
    calls = calls_to(bpfprof.json("--branch", "--comm", "again"))
    assert calls["two"] > 0 and calls["one"] == 0


def table_capacity(bpfprof):
    return int(re.search(r"of (\d+)\s+operations", bpfprof.run("--info").stdout)[1])


def test_the_table_grows_to_hold_a_large_program(bpfprof):
    program = bpfprof.build("sprawl", SPRAWL, flags=["-DCALLED=reached", "-DPIECES=50000"])
    bpfprof.run(*EMULATE, "--", program, 1500)
    ends = ends_of(bpfprof.json("--branch", "--focus", "^late$"))

    assert table_capacity(bpfprof) > 1 << 17
    assert ends["not_decoded"] < sum(ends.values()) / 10


def test_the_code_of_files_that_are_gone_makes_way(bpfprof):
    for name in ("one", "two"):
        bpfprof.build(name, SPRAWL, flags=[f"-DCALLED={name}", "-DPIECES=6000"])
    # Together these would fill the first table twice over. Each is gone before the next but one.
    script = ("for i in $(seq 10); do cp one app; ./app 100; rm app; sleep 0.6; done; "
              "cp two app; ln app again; ./again 300")
    bpfprof.run(*EMULATE, "--", "sh", "-c", script)

    assert table_capacity(bpfprof) == 1 << 17
    calls = calls_to(bpfprof.json("--branch", "--comm", "again"))
    assert calls["two"] > 0 and calls["one"] == 0


def test_a_device_mapping_is_never_read(bpfprof):
    report = bpfprof.json(*EMULATE, "--", bpfprof.build("device", DEVICE))
    ends = ends_of(report)

    assert calls_to(report)["saw_memory"] > 0
    assert ends["unreadable"] > 0
    assert ends["full"] == ends["step_limit"] == 0
