"""Live recording: what is sampled, and whether its stacks are whole."""

import os
import re
import resource
import shutil
import signal

import pytest
from harness import NOBODY, WORKLOADS, cpu_seconds, percent_with, read_line, wait_until

REAL_PROGRAMS = {
    "sqlite3": ["sqlite3", ":memory:", "-init", WORKLOADS / "queries.sql", ".quit"],
    "python3": ["/usr/bin/python3", WORKLOADS / "script.py"],
    "g++": ["g++", "-O2", "-c", WORKLOADS / "heavy.cpp"],
}


def assert_split(stacks):
    for caller, share in (("sixty", 60), ("thirty", 30), ("ten", 10)):
        assert percent_with(stacks, f";main;{caller};leaf") == pytest.approx(share, abs=3)


def test_launched_callers_have_their_shares(bpfprof):
    assert_split(bpfprof.folded("-F", 4000, "--", bpfprof.build("split"), 1.5))


@pytest.mark.parametrize("how", [[], ["--per-task"]])
def test_attached_callers_have_their_shares(bpfprof, how):
    target = bpfprof.spawn(bpfprof.build("split"), 600)
    recorder = bpfprof.start_recording("-F", 4000, "-p", target.pid, *how)
    until = cpu_seconds(target.pid) + 1.5
    wait_until(lambda: cpu_seconds(target.pid) >= until)
    recorder.send_signal(signal.SIGINT)
    recorder.communicate()
    assert recorder.returncode == 0
    assert_split(bpfprof.folded())


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_stacks_of_stripped_programs_are_complete(bpfprof, name):
    report = bpfprof.json("--", *REAL_PROGRAMS[name])
    assert report["samples"] > 300
    assert report["lost"] == 0
    assert report["complete_stacks"] >= 0.99 * report["samples"]


def test_steady_samples_are_unwound_in_the_kernel(bpfprof):
    bpfprof.run("-q", "--", "/usr/bin/python3", "-c",
                "import json, time\nwhile time.process_time() < 2.5: json.dumps(dir(time))")
    report = bpfprof.json("--time", "1-")
    assert report["unwound_in_kernel"] >= 0.99 * report["samples"] > 1000


@pytest.mark.parametrize("depth", [1000, 3000])
def test_every_frame_of_a_deep_stack_is_there(bpfprof, depth):
    stacks = bpfprof.folded("--", bpfprof.build("deep"), depth, 2)
    assert percent_with(stacks, ";main;" + "descend;" * depth + "spin") >= 99


def test_a_stack_past_the_limit_is_marked(bpfprof):
    stacks = bpfprof.folded("--", bpfprof.build("deep"), 5000, 0.5)
    assert percent_with(stacks, "deep;[incomplete];") >= 95


def test_kernel_frames_sit_on_their_user_callers(bpfprof):
    stacks = bpfprof.folded("--", bpfprof.build("pingpong"), 100000)
    assert percent_with(stacks, ";do_syscall_64_[k]") > 30
    assert percent_with(stacks, "[incomplete]") < 1
    in_write = [stack for stack in stacks if "pipe_write_[k]" in stack]
    assert in_write and all(re.search(r";(main|echo);", stack) for stack in in_write)


def test_another_process_is_never_sampled(bpfprof):
    bpfprof.spawn(shutil.copy(bpfprof.build("deep"), bpfprof.dir / "bystander"), 3, 600)
    stacks = bpfprof.folded("--", bpfprof.build("split"), 0.3)
    assert {stack.partition(";")[0] for stack in stacks} == {"split"}


FAMILY = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
FRAME static void spin(long ms)
{
    struct timespec now;
    do {
        for (volatile int i = 0; i < 200000; i++)
            ;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while (now.tv_sec * 1000 + now.tv_nsec / 1000000 < ms);
}
static pthread_barrier_t go;
FRAME static void *old_thread(void *arg)
{
    printf("%d\n", gettid());
    fflush(stdout);
    pthread_barrier_wait(&go);
    spin(200);
    return arg;
}
FRAME static void *new_thread(void *arg) { spin(200); return arg; }
FRAME static void child(void) { spin(200); _exit(0); }
int main(void)
{
    pthread_t old, new;
    pthread_barrier_init(&go, NULL, 2);
    pthread_create(&old, NULL, old_thread, NULL);
    getchar();
    pthread_barrier_wait(&go);
    pthread_create(&new, NULL, new_thread, NULL);
    if (!fork())
        child();
    wait(NULL);
    pthread_join(old, NULL);
    return pthread_join(new, NULL);
}
"""


def record_family(bpfprof, option, *args, **options):
    target = bpfprof.spawn(bpfprof.build("family", FAMILY), stdin=-1, **options)
    tid = int(read_line(target.stdout))
    recorder = bpfprof.start_recording(option, tid if option == "-t" else target.pid, *args,
                                       **options)
    target.communicate("\n")
    recorder.communicate()
    assert recorder.returncode == 0
    return bpfprof.folded()


@pytest.mark.parametrize("args, user", [([], None), (["--per-task"], None), ([], NOBODY)])
def test_attaching_follows_old_threads_new_threads_and_children(bpfprof, args, user):
    stacks = record_family(bpfprof, "-p", *args, user=user)
    for frame in ("old_thread", "new_thread", "main;child"):
        assert percent_with(stacks, f";{frame};spin") == pytest.approx(33, abs=10)


def test_one_thread_alone(bpfprof):
    assert percent_with(record_family(bpfprof, "-t"), ";old_thread") > 97


@pytest.mark.parametrize("user", [None, NOBODY], ids=["root", "nobody"])
def test_one_thread_runs_code_that_another_loads(bpfprof, user):
    library = bpfprof.build("late", """
        void late(void) { for (volatile int i = 0; i < 200000000; i++); }""", ["-shared", "-fPIC"])
    target = bpfprof.spawn(bpfprof.build("loader", r"""
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <pthread.h>
        #include <stdio.h>
        #include <unistd.h>
        static pthread_barrier_t loaded;
        static void *library;
        static void *run(void *arg) {
            printf("%d\n", gettid()), fflush(stdout);
            pthread_barrier_wait(&loaded);
            ((void (*)(void))dlsym(library, "late"))();
            return arg;
        }
        int main(int argc, char **argv) {
            pthread_t thread;
            pthread_barrier_init(&loaded, NULL, 2);
            pthread_create(&thread, NULL, run, NULL);
            getchar();
            library = dlopen(argv[1], RTLD_NOW);
            pthread_barrier_wait(&loaded);
            return pthread_join(thread, NULL);
        }"""), library, stdin=-1, user=user)
    recorder = bpfprof.start_recording("-t", int(read_line(target.stdout)), user=user)
    target.communicate("\n")
    recorder.communicate()
    assert percent_with(bpfprof.folded(), ";run;late") > 90


def test_a_stack_that_ends_in_a_stray_word_is_not_copied_for_ever(bpfprof):
    report = bpfprof.json("--", bpfprof.build("stray", r"""
        #include <stdlib.h>
        static int data;
        static void body(void) { for (volatile int i = 0; i < 1000000000; i++); _Exit(0); }
        int main(void) {
            char *top = (char *)malloc(1 << 20) + 65536;
            asm volatile("mov %0, %%rsp; push %1; jmp *%2" :: "r"(top), "r"(&data), "r"(body));
        }"""))
    ends = {end["reason"]: end["samples"] for end in report["stack_ends"]}
    assert ends["bad_frame"] > 0.95 * report["samples"]
    assert report["unwound_in_kernel"] > 0.5 * report["samples"]


def test_an_event_is_read_by_the_alias_that_recorded_it(bpfprof):
    bpfprof.run("-e", "cpu-clock", "-e", "faults", "--", bpfprof.build("split"), 0.1)
    assert bpfprof.json("-e", "faults")["event"] == "page-faults"


def test_cpu_list_limits_where_samples_are_taken(bpfprof):
    first, *_, last = sorted(os.sched_getaffinity(0))
    command = ["taskset", "-c", last, bpfprof.build("split"), 0.3]
    assert bpfprof.json("-C", last, "--", *command)["samples"] > 200
    assert bpfprof.json("-C", first, "--", *command)["samples"] < 20


def test_events_with_a_fixed_period_are_counted_apart(bpfprof):
    program = bpfprof.build("faults", """
        #include <sys/mman.h>
        int main(void) {
            char *memory = mmap(0, 20000 * 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            madvise(memory, 20000 * 4096, MADV_NOHUGEPAGE);
            for (long i = 19999; i >= 0; i--)
                ((volatile char *)memory)[i * 4096] = 1;
        }""")
    report = bpfprof.json("-e", "page-faults", "-e", "major-faults", "-c", 100, "--", program)
    assert report["events"][0]["samples"] == pytest.approx(200, abs=10)
    assert report["events"][1]["samples"] <= 1
    assert report["rows"][0]["function"] == "main"


@pytest.mark.parametrize("modifier, kernel_percent", [("u", 0), ("k", 100)])
def test_mode_modifiers(bpfprof, modifier, kernel_percent):
    stacks = bpfprof.folded("-e", f"cpu-clock:{modifier}", "--", bpfprof.build("pingpong"), 100000)
    assert percent_with(stacks, "_[k]") == kernel_percent


def test_without_root_the_stack_copy_gives_the_same_answer(bpfprof):
    assert_split(bpfprof.folded("-F", 2000, "--", bpfprof.build("split"), 2, user=NOBODY))
    assert "copies of the stack" in bpfprof.run().stdout


def test_without_root_a_stack_past_the_copy_is_marked(bpfprof):
    stacks = bpfprof.folded("--", bpfprof.build("deep"), 1000, 0.3, user=NOBODY)
    assert percent_with(stacks, "deep;[incomplete];descend;") >= 95


@pytest.mark.parametrize("args, user, words", [
    (["-p", 4194000], None, "no process 4194000"),
    (["-t", 4194000], None, "no thread 4194000"),
    (["-C", 4000, "--", "true"], None, "CPU 4000 is not online"),
    (["-C", "1-", "--", "true"], None, "not a list of CPUs"),
    (["-F", 900000, "--", "true"], None, "perf_event_max_sample_rate"),
    (["--cgroup", "/etc"], None, "not a cgroup"),
    (["--off-cpu", "--", "true"], NOBODY, "use sudo"),
])
def test_a_recording_that_cannot_start_says_why_in_one_line(bpfprof, args, user, words):
    result = bpfprof.run(*args, user=user, status=125 if "--" in args else 1)
    assert words in result.stderr and result.stderr.count("\n") == 1


def test_another_users_process_needs_privilege(bpfprof):
    target = bpfprof.spawn("sleep", 600)
    assert "use sudo" in bpfprof.run("-p", target.pid, user=NOBODY, status=1).stderr


def test_a_kernel_without_btf_is_named(bpfprof):
    script = 'mount -t tmpfs none /sys/kernel/btf && exec "$0" --method bpf -- true'
    result = bpfprof.execute("unshare", "-m", "sh", "-c", script, bpfprof.program(), status=125)
    assert "CONFIG_DEBUG_INFO_BTF" in result.stderr and result.stderr.count("\n") == 1


def test_the_profiler_works_inside_a_pid_namespace(bpfprof):
    command = ["sh", "-c", f"{bpfprof.build('split')} 1.5; true"]
    bpfprof.execute("unshare", "-pf", "--mount-proc", bpfprof.program(), "-F", 4000, "--", *command)
    assert_split(bpfprof.folded())
    assert all(row["pid"] < 10 for row in bpfprof.json("--sort", "pid")["rows"])


def test_a_reused_pid_is_not_followed(bpfprof):
    """In a namespace of its own, a bystander is given the id of a child that has ended."""
    bpfprof.build("split")
    shutil.copy(bpfprof.build("deep"), bpfprof.dir / "bystander")
    bpfprof.build("with_pid", """
        #include <linux/sched.h>
        #include <stdlib.h>
        #include <sys/syscall.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            pid_t pid = atoi(argv[1]);
            struct clone_args args = { .exit_signal = SIGCHLD, .set_tid = (long)&pid,
                                       .set_tid_size = 1 };
            if (!syscall(SYS_clone3, &args, sizeof(args)))
                execv(argv[2], argv + 2);
            return wait(0) != pid;
        }""")
    bpfprof.execute("unshare", "-pf", "--mount-proc", "sh", "-ec", """
        mkfifo ended finished
        "$0" -q -- sh -c './split 0.2 & wait; echo $! >ended; read line <finished' &
        read pid <ended
        ./with_pid $pid ./bystander 3 0.3
        echo >finished
        wait""", bpfprof.program())
    stacks = bpfprof.folded()
    assert percent_with(stacks, "split;") > 90
    assert percent_with(stacks, "bystander") == 0


def test_many_threads_under_the_default_open_file_limit(bpfprof):
    target = bpfprof.spawn(bpfprof.build("threads", r"""
        #include <pthread.h>
        #include <stdio.h>
        #include <time.h>
        static pthread_barrier_t go;
        static void *work(void *arg) {
            struct timespec now = { 0 };
            pthread_barrier_wait(&go);
            while (now.tv_nsec < 1000000) {
                for (volatile int i = 0; i < 20000; i++);
                clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
            }
            return arg;
        }
        int main(void) {
            static pthread_t threads[2000];
            pthread_barrier_init(&go, 0, 2001);
            for (int i = 0; i < 2000; i++) pthread_create(&threads[i], 0, work, 0);
            puts("ready"), fflush(stdout), getchar();
            pthread_barrier_wait(&go);
            for (int i = 0; i < 2000; i++) pthread_join(threads[i], 0);
        }"""), stdin=-1)
    read_line(target.stdout)
    recorder = bpfprof.start_recording(
        "-p", target.pid, "-F", 4000,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
    target.communicate("\n")
    recorder.communicate()
    report = bpfprof.json("--sort", "tid")
    assert len(report["rows"]) > 1950
    assert report["lost"] == 0
    assert report["complete_stacks"] >= 0.99 * report["samples"]


def test_the_first_samples_below_an_untouched_buffer_are_whole(bpfprof):
    stacks = bpfprof.folded("--", bpfprof.build("hollow", """#include <time.h>
        __attribute__((noipa)) void spin(char *buffer) { while (clock() < 200000) ; }
        __attribute__((noipa)) void hollow(void) { char buffer[3 << 20]; spin(buffer); }
        int main(void) { hollow(); }"""))
    assert percent_with(stacks, ";spin") == percent_with(stacks, ";main;hollow;spin") > 90
