"""A recording lets go of each file soon after its last process, and still knows its code."""

import ctypes
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from harness import NOBODY, cpu_seconds, percent_with, read_line, use_cpu, wait_until

# The promise is a second. A busy machine may keep the recorder from running for a while, so the
# second is counted in the CPU time of a process that competes with it.
RELEASE_SECONDS = 1

WORK = """#include <time.h>
struct account { long id; volatile long balance; } accounts[64];
static inline void deposit(struct account *account) { account->balance += account->id + 1; }
__attribute__((noipa)) void work(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
        for (int i = 0; i < 1000000; i++)
            deposit(&accounts[i & 63]);
}
int main(void) { work(); }
"""

# Obeys lines: a path loads that library, "close" unloads it, and any other word is called in it.
HOST = r"""#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
int main(void)
{
    void *library = NULL;

    for (char line[4096]; scanf("%s", line) == 1; puts("done"), fflush(stdout)) {
        if (line[0] == '/')
            library = dlopen(line, RTLD_NOW);
        else if (strcmp(line, "close") == 0)
            dlclose(library);
        else
            ((void (*)(void))dlsym(library, line))();
    }
}"""

JIT = r"""#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
int main(void)
{
    /* mov $1000000, %eax; 1: dec %eax; jnz 1b; ret */
    static const char loop[] = "\xb8\x40\x42\x0f\x00\xff\xc8\x75\xfc\xc3";
    void *code = mmap(NULL, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];

    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%p 10 generated\n", memcpy(code, loop, sizeof(loop)));
    fclose(map);
    while (clock() < CLOCKS_PER_SEC / 2)
        ((void (*)(void))code)();
}"""


@pytest.fixture
def disk(bpfprof):
    """A small tmpfs of the test's own."""
    folder = bpfprof.dir / "disk"
    folder.mkdir()
    bpfprof.execute("mount", "-t", "tmpfs", "-o", "size=32M", "none", folder)
    yield folder
    if folder.is_mount():
        bpfprof.execute("umount", "--lazy", folder)


def unmount(folder):
    return ctypes.CDLL(None).umount(bytes(folder)) == 0


def is_empty(folder):
    usage = os.statvfs(folder)
    return usage.f_bfree == usage.f_blocks


def assert_soon(bpfprof, condition):
    clock = bpfprof.spawn("sh", "-c", "while :; do :; done")
    wait_until(lambda: condition() or cpu_seconds(clock.pid) > RELEASE_SECONDS)
    assert cpu_seconds(clock.pid) <= RELEASE_SECONDS
    bpfprof.end(clock)


class Recording:
    """Records a process that obeys lines on its input, and answers each with "done"."""

    def __init__(self, bpfprof, program, *options, user=None):
        self.process = bpfprof.spawn(program, stdin=-1, user=user)
        self.recorder = bpfprof.start_recording("-p", self.process.pid, *options, user=user)

    def tell(self, *lines):
        for line in lines:
            print(line, file=self.process.stdin, flush=True)
            assert read_line(self.process.stdout) == "done\n"

    def run(self, command):
        self.tell(f"{command} && echo done")

    def has_open(self, path):
        return str(path) in Path(f"/proc/{self.recorder.pid}/maps").read_text()

    def finish(self):
        assert self.recorder.poll() is None
        self.recorder.send_signal(signal.SIGINT)
        errors = self.recorder.communicate()[1]
        assert self.recorder.returncode == 0, errors


def test_a_build_does_not_run_out_of_disk_because_it_is_recorded(bpfprof, disk):
    (bpfprof.dir / "t.c").write_text("""#include <time.h>
        char padding[4 << 20] = { N };
        int main(void) { while (clock() < 100000); }""")
    stacks = bpfprof.folded("--", "sh", "-ec", """for n in $(seq 20); do
        gcc -DN=$n t.c -o disk/t$n; disk/t$n; rm disk/t$n; done""")
    named = {stack.split(";")[0] for stack in stacks if ";main" in stack}
    assert named >= {f"t{n}" for n in range(1, 21)}


@pytest.mark.parametrize("options, user", [((), None), (("--off-cpu",), None), ((), NOBODY)],
                         ids=["BPF", "off-cpu", "stack copy"])
def test_a_file_system_can_be_unmounted_while_the_recording_goes_on(bpfprof, disk, options, user):
    shutil.copy(bpfprof.build("work", WORK), disk)
    recording = Recording(bpfprof, "sh", *options, user=user)
    recording.run(disk / "work")
    assert_soon(bpfprof, lambda: unmount(disk))
    recording.finish()
    assert percent_with(bpfprof.folded(), ";main;work") > 80


def test_debug_files_and_split_dwarf_are_let_go_of_too(bpfprof, disk):
    (disk / "work.c").write_text(WORK)
    bpfprof.execute("sh", "-ec", """gcc -O2 -g -gsplit-dwarf -c work.c; gcc work.o -o work
        objcopy --only-keep-debug work work.debug
        objcopy --strip-all --add-gnu-debuglink=work.debug work""", cwd=disk)
    recording = Recording(bpfprof, "sh")
    recording.run(disk / "work")
    assert_soon(bpfprof, lambda: unmount(disk))
    recording.finish()
    assert percent_with(bpfprof.folded(), ";main;work;deposit") > 30


def test_a_root_and_its_perf_map_go_with_their_last_process(bpfprof, disk):
    shutil.copy(bpfprof.build("jit", JIT, ["-static"]), disk)
    (disk / "tmp").mkdir()
    recording = Recording(bpfprof, "sh")
    recording.run(f"chroot {disk} /jit")
    assert_soon(bpfprof, lambda: unmount(disk))
    recording.finish()
    assert percent_with(bpfprof.folded(), ";generated") > 80


def test_a_container_is_not_kept_by_another_that_runs_the_same_program(bpfprof, disk):
    spin = bpfprof.build("spin", "int main(void) { for (;;); }", ["-static"])
    other = bpfprof.dir / "other"
    other.mkdir()
    recording = Recording(bpfprof, "sh")
    pids = []
    for root in (disk, other):
        shutil.copy(spin, root)
        recording.tell(f"chroot {root} /spin & echo $! >pid; echo done")
        pids.append(int((bpfprof.dir / "pid").read_text()))
        use_cpu(pids[-1], 0.3)

    recording.tell(f"kill {pids[0]}; wait {pids[0]}; echo done")
    assert_soon(bpfprof, lambda: unmount(disk))
    use_cpu(pids[1], 0.3)
    recording.finish()
    assert percent_with(bpfprof.folded(), ";main") > 95


def test_a_program_deleted_during_the_recording_keeps_all_that_views_need(bpfprof, disk):
    program = Path(shutil.copy(bpfprof.build("work", WORK), disk))
    recording = Recording(bpfprof, "sh", "--types")
    recording.run(f"{program} && rm {program}")
    assert_soon(bpfprof, lambda: is_empty(disk))
    recording.finish()

    assert percent_with(bpfprof.folded(), ";main;work;deposit") > 30
    hottest = bpfprof.json("--sort", "line")["rows"][0]
    assert hottest["file"].endswith("/work.c") and hottest["line"] in (3, 7, 8)
    listing = bpfprof.run("--annotate=work").stdout
    assert "void deposit(struct account" in listing and "add" in listing
    assert "balance" in bpfprof.run("--types").stdout


def test_a_program_that_comes_back_is_one_object(bpfprof):
    program = bpfprof.build("work", WORK)
    recording = Recording(bpfprof, "sh")
    for _ in range(3):
        recording.run(program)
        wait_until(lambda: not recording.has_open(program))
    recording.finish()

    rows = [row for row in bpfprof.json()["rows"] if row["function"] == "work"]
    assert len(rows) == 1
    assert bpfprof.run("--info").stdout.count(str(program)) == 1
    stacks = bpfprof.folded()
    assert sum(count for stack, count in stacks.items() if ";main;work" in stack) > 500


@pytest.mark.parametrize("change", ["cp work app", "touch app"])
@pytest.mark.parametrize("ending", ["true", "sleep 1"], ids=["open at the end", "closed before"])
def test_a_program_that_is_installed_again_keeps_its_lines_and_code(bpfprof, change, ending):
    bpfprof.build("work", WORK)
    stacks = bpfprof.folded("--", "sh", "-ec", f"cp work app; ./app; {change}; ./app; {ending}")
    assert percent_with(stacks, ";main;work") > 80
    assert percent_with(stacks, ";main;work;deposit") > 30
    (bpfprof.dir / "app").unlink()
    assert "void deposit(struct account" in bpfprof.run("--annotate=work").stdout


@pytest.mark.parametrize("change", ["cp /bin/true app", ": >app"])
def test_a_program_that_is_overwritten_as_it_ends_keeps_its_names(bpfprof, change):
    bpfprof.build("app", WORK.replace("{ work(); }", "{ for (int i = 0; i < 4; i++) work(); }"))
    stacks = bpfprof.folded("--", "sh", "-ec", f"./app; {change}; sleep 1")
    assert percent_with(stacks, ";main;work") > 80


@pytest.mark.parametrize("user", [None, NOBODY], ids=["BPF", "stack copy"])
@pytest.mark.parametrize("is_deleted", [True, False], ids=["deleted", "unmounted"])
def test_a_library_that_is_unloaded_is_let_go_of(bpfprof, disk, user, is_deleted):
    library = Path(shutil.copy(bpfprof.build("plugin", WORK, ["-shared", "-fPIC"]), disk))
    recording = Recording(bpfprof, bpfprof.build("host", HOST), user=user)
    recording.tell(library, "work")
    wait_until(lambda: recording.has_open(library))
    if is_deleted:
        library.unlink()

    # For as long as it is loaded, it must keep its names through any number of checks.
    recording.tell(*["work"] * 4, "close")
    assert_soon(bpfprof, lambda: is_empty(disk) if is_deleted else unmount(disk))
    recording.finish()
    assert percent_with(bpfprof.folded(), ";main;work") > 98


def test_an_unloaded_library_that_a_thread_waited_in_is_let_go_of(bpfprof, disk):
    source = "#include <unistd.h>\nint nap(void) { return usleep(20000) + 1; }"
    library = Path(shutil.copy(bpfprof.build("napper", source, ["-shared", "-fPIC"]), disk))
    recording = Recording(bpfprof, bpfprof.build("host", HOST), "--off-cpu")
    recording.tell(library, *["nap"] * 3, "close")
    library.unlink()
    assert_soon(bpfprof, lambda: is_empty(disk))
    recording.finish()
    waits = bpfprof.json("-e", "off-cpu", "--focus", "^nap$")
    assert waits["samples"] == 3 and waits["period"] >= 60e6


def test_a_library_that_keeps_coming_back_to_one_address_keeps_its_names(bpfprof, disk):
    library = shutil.copy(bpfprof.build("plugin", WORK, ["-shared", "-fPIC"]), disk)
    recording = Recording(bpfprof, bpfprof.build("host", HOST))
    for pause in range(0, 300, 30):
        recording.tell(library, "work", "close")
        time.sleep(pause / 1000)  # any moment will do, and different ones meet different states
    recording.finish()
    assert percent_with(bpfprof.folded(), ";main;work") > 98


def test_each_of_many_short_programs_keeps_its_own_name(bpfprof):
    """More programs run than the recorder may open, so each index is used many times."""
    result = bpfprof.execute("prlimit", "--nofile=1024", bpfprof.program(), "--format", "folded",
                             "-F", 4000, "--", bpfprof.build("turnover"), 1500, 1500)
    pairs = set(re.findall(r"(?m)^t(\d+);.*;main;work_(\d+)", result.stdout))
    assert pairs == {(f"{number:06}",) * 2 for number in range(1, 1501)}
