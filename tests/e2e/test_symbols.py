"""Where names and lines come from, and what a profiled program cannot make bpfprof open."""

import http.server
import os
import re
import shutil
import signal
import socket
import threading
from pathlib import Path

import pytest
from harness import NOBODY, ROOT, percent_with, read_line, segments_in, use_cpu, wait_until

NAMED = ";outer;inlined_step;inlined_spin"
LONG = {"BURN_MS": "120000"}

# How often a timer lands on a stub depends on the CPU, so this stub is made to jump to itself.
PLT_LOOP = r"""
#define _GNU_SOURCE
#include <link.h>
#include "burn.h"

void *wanted(void);
extern const unsigned char after_call[];

#ifdef INDIRECT
static void *chosen(void) { return chosen; }
static void *choose(void) { return chosen; }
void *wanted(void) __attribute__((ifunc("choose")));
#endif

static FRAME void *caller(void)
{
    void *target = wanted();

    __asm__ volatile("after_call:" : : "a"(target));
    return target;
}

static int redirect(struct dl_phdr_info *program, size_t size, void *target)
{
    const unsigned char *call = after_call - 5;

    while (*call != 0xe8)
        call--;
    for (int i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        const void **word = (void *)(program->dlpi_addr + segment->p_vaddr);

        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W))
            for (size_t n = segment->p_filesz / sizeof(*word); n--; word++)
                if (*word == target)
                    *word = call + 5 + *(int *)(call + 1);
    }
    return 1;
}

int main(void)
{
#ifdef ADDRESS_TAKEN
    void *volatile address = wanted;
#endif
    dl_iterate_phdr(redirect, caller());
    burn();
    signal(SIGPROF, _exit);
    return !caller();
}
"""

LATE_JIT = r"""#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
int main(void)
{
    /* 1: dec %eax; jmp 1b */
    void *code = mmap((void *)0x10000000, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

    dprintf(1, "%d\n", getpid());
    ((void (*)(void))memcpy(code, "\xff\xc8\xeb\xfc", 4))();
}"""


def shell(bpfprof, script):
    return bpfprof.execute("sh", "-ec", script).stdout


def build(bpfprof, flags="", then=""):
    """Builds ./hot, whose stack ends in NAMED."""
    shutil.copytree(ROOT / "tests/cases/src", bpfprof.dir, dirs_exist_ok=True)
    shell(bpfprof, f"gcc -O2 -g -fno-optimize-sibling-calls {flags} main.c inlined.c -o hot")
    shell(bpfprof, then)


def stacks_of(bpfprof, *args, env=None, **options):
    return bpfprof.folded(*args, env={"BURN_MS": "150"} | (env or {}), **options)


def attach_to(bpfprof, *argv, user=None):
    """Records, as root, a program that runs as `user`. Returns its stacks."""
    target = bpfprof.spawn(*argv, env=LONG, user=user)
    assert read_line(target.stdout) == "ready\n"
    bpfprof.record_for(target.pid, 0.15)
    bpfprof.end(target)
    return bpfprof.folded()


@pytest.mark.parametrize("flags", [
    "-fcf-protection -Wl,-z,ibtplt", "-DADDRESS_TAKEN", "-fuse-ld=lld", "-fuse-ld=mold",
    "-fuse-ld=gold", "-DINDIRECT", "-DINDIRECT -static", "-DINDIRECT -fuse-ld=lld",
    "-m32", "-m32 -fno-pic -no-pie", "-m32 -fuse-ld=mold", "-m32 -DINDIRECT",
])
def test_plt_stub_is_named_after_its_target(bpfprof, flags):
    shutil.copy(ROOT / "tests/cases/src/burn.h", bpfprof.dir)
    (bpfprof.dir / "loop.c").write_text(PLT_LOOP)
    (bpfprof.dir / "lib.c").write_text("void *wanted(void) { return wanted; }\n")
    library = "" if "INDIRECT" in flags else "-L. -lwanted -Wl,-rpath,'$ORIGIN'"
    shell(bpfprof, f"""
        gcc {'-m32' if '-m32' in flags else ''} -fPIC -shared -Wl,-Bsymbolic lib.c -o libwanted.so
        gcc -O1 {flags} loop.c {library} -Wl,-z,norelro -o hot""")
    stacks = stacks_of(bpfprof, "--", "./hot", status=None)
    assert percent_with(stacks, ";wanted@plt") > 80, stacks


def test_source_paths_are_absolute(bpfprof):
    build(bpfprof)
    report = bpfprof.json("--sort", "file", "--", "./hot", env={"BURN_MS": "150"})
    assert report["rows"][0]["file"] == str(bpfprof.dir / "inlined.c")


def test_kernel_functions_are_named(bpfprof):
    stacks = bpfprof.folded("--", "dd", "if=/dev/zero", "of=/dev/null", "bs=64k", "count=100000")
    assert percent_with(stacks, ";vfs_read_[k]") > 20, stacks


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debug_file_of_another_build_is_refused(bpfprof, build_id):
    build(bpfprof, f"-Wl,--build-id={build_id}", then=f"""
        objcopy --only-keep-debug hot hot.debug
        objcopy --strip-all --add-gnu-debuglink=hot.debug hot
        gcc -O2 -g -Wl,--build-id={build_id} -Douter=wrong main.c inlined.c -o hot.debug""")
    stacks = stacks_of(bpfprof, "--", "./hot")
    assert percent_with(stacks, ";[hot+0x") > 80 and percent_with(stacks, "wrong") == 0


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_binary_overwritten_in_place_lends_no_names(bpfprof, build_id):
    build(bpfprof, f"-Wl,--build-id={build_id}", then=f"""
        gcc -O2 -g -Wl,--build-id={build_id} -Douter=second main.c inlined.c -o next""")
    stacks = stacks_of(bpfprof, "--", "sh", "-c", "ln hot again; ./hot; cat next >hot; ./again")
    assert any(stack.startswith("again;") and ";second" in stack for stack in stacks), stacks
    assert not any(stack.startswith("hot;") and ";second" in stack for stack in stacks), stacks


LINKED_FILES = {
    "debug link": ("", "objcopy --only-keep-debug hot linked\n"
                       "objcopy --strip-debug --add-gnu-debuglink=linked hot", "linked"),
    "dwz": ("", 'cp hot twin; dwz -m linked -M "$PWD/linked" hot twin', "linked"),
    "dwo": ("-gsplit-dwarf", "", "hot-inlined.dwo"),
}


@pytest.mark.parametrize("kind", LINKED_FILES)
def test_linked_file_is_opened_with_the_targets_rights(bpfprof, kind):
    flags, script, name = LINKED_FILES[kind]
    build(bpfprof, flags, then=script)
    (bpfprof.dir / name).chmod(0o644)
    assert percent_with(attach_to(bpfprof, "./hot", user=NOBODY), NAMED) > 80

    (bpfprof.dir / name).chmod(0o600)
    stacks = attach_to(bpfprof, "./hot", user=NOBODY)
    assert percent_with(stacks, ";outer") > 80 and percent_with(stacks, "inlined_") == 0


@pytest.mark.parametrize("kind", LINKED_FILES)
def test_linked_fifo_is_not_waited_for(bpfprof, kind):
    flags, script, name = LINKED_FILES[kind]
    build(bpfprof, flags, then=f"{script}\nrm {name}; mkfifo {name}")
    assert percent_with(stacks_of(bpfprof, "--", "./hot"), ";outer") > 80


def test_link_does_not_lead_out_of_the_targets_root(bpfprof):
    build(bpfprof, "-static", then="""
        mkdir jail
        objcopy --only-keep-debug hot linked
        objcopy --strip-debug --add-gnu-debuglink=linked hot jail/hot
        ln -s "$PWD/linked" jail/linked
        ln -s .. jail/.debug""")
    stacks = attach_to(bpfprof, "chroot", "jail", "/hot")
    assert percent_with(stacks, ";outer") > 80 and percent_with(stacks, "inlined_") == 0


def test_profiler_in_a_pid_namespace_finds_names(bpfprof):
    build(bpfprof)
    bpfprof.execute("unshare", "--pid", "--fork", "--mount-proc", bpfprof.program(), "-q", "--",
                    "./hot", env={"BURN_MS": "150"})
    assert percent_with(bpfprof.folded(), NAMED) > 80


@pytest.fixture
def debuginfod(bpfprof):
    """A loopback server with ./hot's debug file. Has `env` to use it, and `asked`: build ids.

    `files` gives the file for each build id.
    """
    build(bpfprof, then="objcopy --only-keep-debug hot served; strip hot")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path.split("/")[2])
            name = server.files.get(server.asked[-1])
            if not name or not self.path.endswith("/debuginfo"):
                return self.send_error(404)
            body = (bpfprof.dir / name).read_bytes()
            self.send_response(200)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        server.files = {build_id_of(bpfprof, "hot"): "served"}
        server.env = debuginfod_env(bpfprof, server.server_port)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def build_id_of(bpfprof, name):
    return re.search(r"Build ID: (\w+)", shell(bpfprof, f"readelf -n {name}"))[1]


def debuginfod_env(bpfprof, port):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1",
            "DEBUGINFOD_CACHE_PATH": os.fspath(bpfprof.dir / "cache")}


def test_debuginfod_is_asked_only_for_sampled_objects(bpfprof, debuginfod):
    shell(bpfprof, "echo 'int idle(void) { return 1; }' >idle.c\n"
                   "gcc -shared -nostdlib -s idle.c -o idle.so")
    assert percent_with(stacks_of(bpfprof, "--", "./hot"), ";outer") == 0
    assert not debuginfod.asked

    stacks = stacks_of(bpfprof, "--", "env", "LD_PRELOAD=./idle.so", "./hot", env=debuginfod.env)
    assert percent_with(stacks, NAMED) > 80
    assert build_id_of(bpfprof, "idle.so") not in debuginfod.asked


def stop(recorder):
    recorder.send_signal(signal.SIGINT)
    errors = recorder.communicate()[1]
    assert recorder.returncode == 0, errors


def fill_a_segment(bpfprof, target):
    """Has a recorded shell run stacks that are never alike, until a segment has been closed."""
    maze = bpfprof.build("maze")
    print(f"{maze} 1000 >/dev/null & read _; kill $!", file=target.stdin, flush=True)
    wait_until(lambda: segments_in(bpfprof.dir / "bpfprof.data.partial") > 1)
    print(file=target.stdin, flush=True)


@pytest.mark.parametrize("then", ["true", "rm hot"], ids=["kept", "deleted"])
def test_debuginfod_names_an_ended_program_only_after_the_recording(bpfprof, debuginfod, then):
    target = bpfprof.spawn("bash", stdin=-1, env={"BURN_MS": "300"})
    recorder = bpfprof.start_recording("-F", 4000, "-p", target.pid, env=debuginfod.env)
    print(f"./hot >/dev/null; {then}; sleep 1", file=target.stdin, flush=True)
    fill_a_segment(bpfprof, target)
    asked_early = list(debuginfod.asked)
    stop(recorder)

    assert not asked_early
    assert percent_with(bpfprof.folded("--comm", "hot"), NAMED) > 80
    assert "while (!*done)" in bpfprof.run("--annotate=outer").stdout
    assert [path.name for path in bpfprof.dir.glob("bpfprof.data*")] == ["bpfprof.data"]


@pytest.mark.parametrize("split, then",
                         [("eu-strip -f served hot", "rm hot"), ("cp hot served", "true")],
                         ids=["stripped and deleted", "lacks only the shared file"])
def test_debuginfod_gives_a_dwz_file_to_an_ended_program(bpfprof, debuginfod, split, then):
    build(bpfprof, then=f"cp hot twin; dwz -m shared -M /nowhere/shared hot twin; {split}")
    debuginfod.files[build_id_of(bpfprof, "shared")] = "shared"
    stacks = stacks_of(bpfprof, "--comm", "hot", "--", "sh", "-c", f"./hot; {then}; sleep 1",
                       env=debuginfod.env)
    assert percent_with(stacks, NAMED) > 80


def test_debuginfod_names_a_program_that_was_overwritten(bpfprof, debuginfod):
    stacks = stacks_of(bpfprof, "--comm", "hot", "--", "sh", "-c", "./hot; echo >hot; sleep 1",
                       env=debuginfod.env | {"BURN_MS": "600"})
    assert percent_with(stacks, NAMED) > 80


def test_debuginfod_gives_types_to_an_ended_program(bpfprof, debuginfod):
    (bpfprof.dir / "t.c").write_text("""#include <time.h>
        struct account { long id; volatile long balance; } accounts[64];
        int main(void) { while (clock() < 300000) for (int i = 0; i < 1000000; i++)
            accounts[i & 63].balance++; }""")
    shell(bpfprof, f"gcc -O2 -g t.c -Wl,--build-id=0x{build_id_of(bpfprof, 'hot')} -o served\n"
                   "strip served -o hot")
    report = bpfprof.run("--types", "--", "sh", "-c", "./hot; sleep 1", env=debuginfod.env)
    assert "balance" in report.stdout


@pytest.mark.parametrize("has_exited", [False, True], ids=["running", "exited"])
def test_a_late_perf_map_names_earlier_segments(bpfprof, has_exited):
    program = bpfprof.build("late", LATE_JIT)
    target = bpfprof.spawn("bash", stdin=-1)
    recorder = bpfprof.start_recording("-F", 4000, "-p", target.pid)
    print(f"{program} &", file=target.stdin, flush=True)
    pid = int(read_line(target.stdout))
    fill_a_segment(bpfprof, target)

    perf_map = Path(f"/tmp/perf-{pid}.map")
    bpfprof.cleanup.callback(perf_map.unlink)
    perf_map.write_text("10000000 10 generated\n")
    use_cpu(pid, 0.2)
    if has_exited:
        os.kill(pid, signal.SIGKILL)
        print("sleep 1; echo done", file=target.stdin, flush=True)
        assert read_line(target.stdout) == "done\n"
    stop(recorder)

    stacks = bpfprof.folded("--comm", "late")
    assert percent_with(stacks, "[jit+0x") == 0 and percent_with(stacks, ";generated") > 80


def test_debuginfod_file_of_another_build_is_refused(bpfprof, debuginfod):
    shell(bpfprof, "gcc -O2 -g -Douter=wrong main.c inlined.c -o served")
    stacks = stacks_of(bpfprof, "--", "./hot", env=debuginfod.env)
    assert build_id_of(bpfprof, "hot") in debuginfod.asked
    assert percent_with(stacks, "wrong") == 0


def test_silent_debuginfod_server_is_given_up_on(bpfprof):
    build(bpfprof, then="strip hot")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = debuginfod_env(bpfprof, silent.getsockname()[1]) | {"BURN_MS": "150"}
        result = bpfprof.run("--", "./hot", env=env)
    assert result.stderr.count("too slow") == 1 and "[hot+0x" in result.stdout


def test_user_without_privileges_gets_names_from_a_deleted_library(bpfprof):
    """Such a user cannot use /proc/PID/map_files, but the program still has the file open."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("needs perf_event_paranoid of 2 or less")
    build(bpfprof, then="""
        gcc -O2 -g -fPIC -shared inlined.c -o libhot.so
        gcc -O2 -g main.c -L. -lhot -Wl,-rpath,'$ORIGIN' -o hot""")
    target = bpfprof.spawn("sh", "-c", "exec ./hot 9<libhot.so", env=LONG, user=NOBODY)
    assert read_line(target.stdout) == "ready\n"
    shell(bpfprof, "rm hot libhot.so")
    bpfprof.record_for(target.pid, 0.15, user=NOBODY)
    assert percent_with(bpfprof.folded(), ";main" + NAMED) > 80
