"""--off-cpu: blocked time by stack."""

import signal
from pathlib import Path

import pytest
from harness import percent_with, read_line, wait_until

# Sleeps for 30% of the time that it runs or sleeps, two thirds of that in one place.
NAPPER = r"""
#include <time.h>
#define FRAME __attribute__((noipa))
static volatile int naps;
static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}
FRAME static void work(void)
{
    for (double end = seconds() + 0.014; seconds() < end;)
        for (volatile int i = 0; i < 20000; i++)
            ;
}
FRAME static void long_nap(void) { nanosleep(&(struct timespec){ 0, 4000000 }, NULL); naps++; }
FRAME static void short_nap(void) { nanosleep(&(struct timespec){ 0, 2000000 }, NULL); naps++; }
int main(void)
{
    for (int i = 0; i < 100; i++)
        work(), long_nap(), short_nap();
}
"""


def test_a_thread_that_sleeps_30_percent_shows_it(bpfprof):
    on_cpu = bpfprof.json("--off-cpu", "--", bpfprof.build("napper", NAPPER))
    blocked = bpfprof.json("-e", "off-cpu")
    assert 100 * blocked["period"] / (blocked["period"] + on_cpu["period"]) == \
        pytest.approx(30, abs=3)
    assert blocked["samples"] == pytest.approx(200, abs=10)
    assert blocked["complete_stacks"] >= 0.99 * blocked["samples"]

    totals = {row["function"]: row["total_percent"] for row in blocked["rows"]}
    assert totals["long_nap"] == pytest.approx(66, abs=4)
    assert not any(name.startswith("bpf_") for name in totals)
    assert percent_with(bpfprof.folded(), ";work") > 97


def test_a_wait_that_spans_the_whole_recording_is_counted(bpfprof):
    target = bpfprof.spawn(bpfprof.build("waiter", r"""
        #include <stdio.h>
        #include <unistd.h>
        __attribute__((noipa)) static int wait_forever(void) { return pause() + 1; }
        int main(void) { puts("ready"), fflush(stdout); return wait_forever() + 1; }"""))
    read_line(target.stdout)
    wait_until(lambda: ") S " in Path(f"/proc/{target.pid}/stat").read_text())
    bpfprof.run("--off-cpu", "-p", target.pid, "-d", 0.5)
    report = bpfprof.json("-e", "off-cpu")
    assert report["period"] == pytest.approx(report["duration_ns"], rel=0.1)
    stacks = bpfprof.folded("-e", "off-cpu")
    assert percent_with(stacks, ";main;wait_forever;") == 100
    assert percent_with(stacks, "_sys_pause_[k]") == 100


def test_more_places_than_the_kernel_sums_at_once(bpfprof):
    """Each of 20 depths is another stack, and they come round in turn."""
    recorder = bpfprof.start_recording("--off-cpu", "--", bpfprof.build("ladder", r"""
        #include <stdio.h>
        #include <unistd.h>
        __attribute__((noipa)) static int rung(int depth) {
            volatile int result = depth ? rung(depth - 1) : usleep(1000);
            return result;
        }
        int main(void) {
            for (int i = 0; i < 200; i++) rung(i % 20);
            puts("done"), fflush(stdout), pause();
        }"""))
    assert read_line(recorder.stdout) == "done\n"
    recorder.send_signal(signal.SIGTERM)
    recorder.communicate()
    assert bpfprof.json("-e", "off-cpu", "--focus", "^rung$")["samples"] == \
        pytest.approx(200, abs=2)
    depths = {stack.count(";rung") for stack in bpfprof.folded("-e", "off-cpu")}
    assert depths >= set(range(1, 21))


def test_ended_threads_make_room_inside_a_pid_namespace(bpfprof):
    """There a thread has lost its id by the time of its last switch."""
    program = bpfprof.build("brief", """
        #include <pthread.h>
        #include <unistd.h>
        static void *nap(void *arg) { usleep(1000); return arg; }
        int main(void) {
            pthread_t threads[100];
            for (int round = 0; round < 700; round++) {
                for (int i = 0; i < 100; i++) pthread_create(&threads[i], NULL, nap, NULL);
                for (int i = 0; i < 100; i++) pthread_join(threads[i], NULL);
            }
        }""", ["-static"])
    bpfprof.execute("unshare", "-pf", "--mount-proc", bpfprof.program(), "--off-cpu", "--", program)
    assert "too many threads" not in bpfprof.run().stdout
    threads = bpfprof.json("-e", "off-cpu", "--focus", "^nap$")
    assert threads["samples"] + threads["lost"] > 68000
