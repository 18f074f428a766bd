"""The choice between BPF and the stack copy, and events that either must take."""

import re

import pytest
from harness import NOBODY, percent_with

# Makes the kernel pass for another, and ends the process if it loads a sampler. With NO_BUILD_IDS
# it also refuses what Linux 5.10 refuses of our events.
IMPOSTOR = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");

    if (number == SYS_bpf && a == BPF_PROG_LOAD && ((union bpf_attr *)b)->insn_cnt > 2 &&
        ((union bpf_attr *)b)->prog_type == BPF_PROG_TYPE_PERF_EVENT)
        abort();
    if (number == SYS_perf_event_open && ((struct perf_event_attr *)a)->build_id &&
        getenv("NO_BUILD_IDS"))
        return errno = EINVAL, -1;
    return real(number, a, b, c, d, e, f);
}

int uname(struct utsname *system)
{
    syscall(SYS_uname, (long)system, 0, 0, 0, 0, 0);
    strcpy(system->release, getenv("RELEASE"));
    strcpy(system->version, getenv("BUILD"));
    return 0;
}
"""
READER = """
#include <fcntl.h>
#include <time.h>
#include <unistd.h>
static char buffer[1 << 20];
int main(void)
{
    for (int fd = open("/dev/zero", O_RDONLY); clock() < CLOCKS_PER_SEC / 3;)
        if (read(fd, buffer, sizeof(buffer)) < 0)
            return 1;
}
"""
UNFIT_KERNELS = {
    "Linux 6.1.27 can deadlock": {"RELEASE": "6.1.0-9-amd64", "BUILD": "#1 SMP Debian 6.1.27-1"},
    "Linux 6.3.0-own may be one that deadlocks": {"RELEASE": "6.3.0-own", "BUILD": "#1 SMP"},
    "Linux 5.10.200 is too old": {"RELEASE": "5.10.200", "BUILD": "#1 SMP", "NO_BUILD_IDS": "1"},
}


def posing_as(bpfprof, reason):
    library = bpfprof.build("impostor", IMPOSTOR, ["-shared", "-fPIC"])
    return UNFIT_KERNELS[reason] | {"LD_PRELOAD": str(library)}


@pytest.mark.parametrize("reason", UNFIT_KERNELS)
def test_unfit_kernel_gets_the_stack_copy_and_the_reason(bpfprof, reason):
    env = posing_as(bpfprof, reason)
    said = bpfprof.run("--", bpfprof.build("split"), 0.3, env=env).stderr
    assert len([line for line in said.splitlines() if reason in line]) == 1

    saved = bpfprof.json()
    assert saved["method"] == "stack-copy" and any(reason in note for note in saved["notes"])
    assert percent_with(bpfprof.folded(), ";main;sixty;leaf") > 40

    doctor = bpfprof.run("--doctor", env=env).stdout
    assert re.search(f"^Kernel +{reason}", doctor, re.MULTILINE)
    assert re.search(f"^Recording +by stack copy\n.*{reason}", doctor, re.MULTILINE)


@pytest.mark.parametrize("reason", UNFIT_KERNELS)
@pytest.mark.parametrize("option", ["--method=bpf", "--off-cpu"])
def test_what_needs_bpf_fails_with_the_reason(bpfprof, option, reason):
    said = bpfprof.run(option, "--", "true", env=posing_as(bpfprof, reason), status=125).stderr
    assert reason in said and "sudo" not in said and len(said.splitlines()) == 1


@pytest.mark.parametrize("method", ["bpf", "stack-copy"])
def test_method_can_be_chosen(bpfprof, method):
    report = bpfprof.json("--method", method, "--", bpfprof.build("split"), 0.1)
    assert report["method"] == method
    assert not any("because" in note for note in bpfprof.json()["notes"])


def test_stack_copy_follows_a_command_that_gives_up_root(bpfprof):
    bpfprof.give_to(NOBODY)
    sudo = {"SUDO_UID": str(NOBODY.pw_uid), "SUDO_GID": str(NOBODY.pw_gid)}
    stacks = bpfprof.folded("--method", "stack-copy", "--", bpfprof.build("split"), 0.3, env=sudo)
    assert percent_with(stacks, ";main;sixty;leaf") > 40


@pytest.mark.parametrize("options, user, status, message", [
    (["--method", "dwarf"], None, 2, "use bpf or stack-copy"),
    (["--method", "stack-copy", "--off-cpu"], None, 125, "--method stack-copy rules it out"),
    (["--method", "bpf"], NOBODY, 125, "not permitted; use sudo"),
])
def test_method_that_cannot_serve_is_an_error(bpfprof, options, user, status, message):
    assert message in bpfprof.run(*options, "--", "true", user=user, status=status).stderr


@pytest.mark.parametrize("options, names", [
    (["--off-cpu"], ["cpu-clock", "off-cpu"]),
    (["-e", "off-cpu", "--off-cpu", "-e", "task-clock"], ["task-clock", "off-cpu"]),
    (["-e", "cpu-clock:uP"], ["cpu-clock:uppp"]),
    (["-e", "software//"], ["cpu-clock"]),
])
def test_events_are_planned_by_kind(bpfprof, options, names):
    report = bpfprof.json(*options, "--", bpfprof.build("split"), 0.1)
    assert [event["name"] for event in report["events"]] == names and report["samples"]


@pytest.mark.parametrize("method", ["bpf", "stack-copy"])
def test_precise_event_has_whole_user_stacks(bpfprof, method):
    stacks = bpfprof.folded("--method", method, "-e", "cpu-clock:p", "--",
                            bpfprof.build("split"), 0.5)
    assert percent_with(stacks, "[incomplete]") < 2
    assert 50 < percent_with(stacks, ";main;sixty;leaf") < 70


@pytest.mark.parametrize("method", ["bpf", "stack-copy"])
def test_precise_event_has_the_kernel_stacks_of_a_plain_one(bpfprof, method):
    reader = bpfprof.build("reader", READER)
    plain, precise = (bpfprof.folded("--method", method, "-e", event, "--", reader)
                      for event in ("cpu-clock", "cpu-clock:p"))
    hottest = plain.most_common(1)[0][0]
    assert re.search(r";main;.*read;.*;vfs_read_\[k\];", hottest)
    assert precise.most_common(1)[0][0] == hottest
    assert percent_with(precise, "[unknown]") == 0
