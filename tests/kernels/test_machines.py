"""Machines that change under a recording, or that will not take BPF."""

import collections
import json
import re

import pytest
from guest import SERIES, boot
from harness import parse_folded, percent_with
from scripts import AS_USER, BPFPROF, beside, check_split, folded, gather, paranoia

CPU_1 = "/sys/devices/system/cpu/cpu1/online"
RATE_LIMIT = "/proc/sys/kernel/perf_event_max_sample_rate"
SECURITY = "/sys/kernel/security"
NARROW = "/sys/fs/cgroup/narrow"
CONFINED = f"""
    echo +cpuset >/sys/fs/cgroup/cgroup.subtree_control; mkdir -p {NARROW}
    echo 0 >{NARROW}/cpuset.cpus; echo 0 >{NARROW}/cgroup.procs
"""
WAYS = {"bpf": "-p PID", "per-task": "-p PID --per-task", "system": "-a",
        "stack-copy": "-p PID --method stack-copy", "system-stack-copy": "-a --method stack-copy"}


@pytest.fixture(scope="module", params=SERIES)
def guest(request):
    with boot(request.param) as running:
        yield running


def record_a_change(guest, options, before, change):
    """A running process is recorded while a change lets it move to the second CPU, where it starts
    split. So even its exec and its mappings come before bpfprof can have noticed."""
    script = f"""
        {before}
        mkfifo go; {beside("sh -c 'read <go; exec split 300'")}
        trap 'kill $ids; echo 1 >{CPU_1}; echo 100000 >{RATE_LIMIT}' EXIT
        {BPFPROF} --no-branch {options.replace("PID", "$!")} --comm split --format folded -- \
            sh -ec "{change}; taskset -p 2 $! >&2; echo >go; sleep 1"
        """
    check_split(folded(guest, script, enough=100))


@pytest.mark.parametrize("way", WAYS)
def test_cpu_that_comes_online(guest, way):
    record_a_change(guest, WAYS[way], f"echo 0 >{CPU_1}", f"echo 1 >{CPU_1}")


@pytest.mark.parametrize("way", ["bpf", "stack-copy", "system-stack-copy"])
def test_cpu_that_goes_and_comes_back(guest, way):
    record_a_change(guest, WAYS[way], "", f"echo 0 >{CPU_1}; echo 1 >{CPU_1}")


@pytest.mark.parametrize("way", ["bpf", "stack-copy"])
def test_cpuset_that_widens(guest, way):
    """The target neither forks nor maps anything once it may use the other CPU."""
    def count_once():
        report = guest.run(CONFINED + beside("split 300") + f"""
            until grep -q split /proc/$!/comm && grep -q libc /proc/$!/maps; do sleep 0.1; done
            {BPFPROF} --no-branch {WAYS[way].replace("PID", "$!")} --sort cpu --format json -- \
                sh -ec "echo 0-1 >{NARROW}/cpuset.cpus; taskset -p 2 $! >&2; sleep 1"
            """).stdout
        return collections.Counter({row["cpu"]: row["samples"]
                                    for row in json.loads(report)["rows"]})

    assert gather(count_once, enough=300)[1] > 100


def test_child_that_leaves_the_cpuset(guest):
    leave = "echo 0 >/sys/fs/cgroup/cgroup.procs; exec taskset 2 split 1"
    check_split(folded(guest, CONFINED + f"{BPFPROF} --no-branch --comm split --format folded -- "
                                         f"sh -c 'sh -c \"{leave}\"; true'", enough=100))


def with_rate_limit(hertz):
    return f'trap "echo $(cat {RATE_LIMIT}) >{RATE_LIMIT}" EXIT; echo {hertz} >{RATE_LIMIT}\n'


@pytest.mark.parametrize("prefix", ["", AS_USER], ids=["root", "user"])
def test_default_rate_keeps_to_a_lowered_limit(guest, prefix):
    result = guest.run(paranoia(2) + with_rate_limit(500)
                       + f"{prefix} {BPFPROF} --info -- split 0.6")
    assert "at 249 Hz" in result.stdout
    assert re.search("249 Hz.*perf_event_max_sample_rate", result.stderr)


def test_rate_that_was_asked_for_is_never_lowered(guest):
    result = guest.run(with_rate_limit(500) + f"{BPFPROF} -F 999 -- true", status=125)
    assert "use -F 500 or less" in result.stderr


def test_cpu_that_comes_online_after_the_limit_is_lowered(guest):
    record_a_change(guest, WAYS["bpf"], f"echo 0 >{CPU_1}",
                    f"echo 500 >{RATE_LIMIT}; echo 1 >{CPU_1}")


def check_kernel_stacks(guest, options=""):
    """Returns what bpfprof said, after checking both halves of a program that reads /dev/zero."""
    said = []

    def count_once():
        result = guest.run(beside("dd if=/dev/zero of=/dev/null bs=1M")
                           + f"bpfprof {options} --format folded -p $! -d 0.5")
        said.append(result.stderr)
        return parse_folded(result.stdout)

    stacks = gather(count_once, enough=100)
    assert percent_with(stacks, ";vfs_read_[k];read_zero_[k]") > 50
    assert percent_with(stacks, "[unknown]") + percent_with(stacks, "[incomplete]") < 5
    return said[-1]


@pytest.mark.parametrize("method", ["bpf", "stack-copy"])
def test_precise_event_has_whole_stacks(guest, method):
    check_kernel_stacks(guest, f"-e cpu-clock:P --method {method}")


def check_falls_back(guest, reason):
    said = check_kernel_stacks(guest)
    assert len([line for line in said.splitlines() if reason in line]) == 1
    assert re.search(f"^Recording +by stack copy\n.*{reason}",
                     guest.run("bpfprof --doctor").stdout, re.MULTILINE)
    for option in ("--method bpf", "--off-cpu"):
        refusal = guest.run(f"bpfprof {option} -- true", status=125).stderr
        assert reason in refusal and len(refusal.splitlines()) == 1


def test_kernel_without_btf(guest):
    guest.run("mount -t tmpfs none /sys/kernel/btf")
    try:
        check_falls_back(guest, "no BTF; boot one built with CONFIG_DEBUG_INFO_BTF=y")
    finally:
        guest.run("umount /sys/kernel/btf")


@pytest.mark.parametrize("series", SERIES)
def test_lockdown(series):
    """In a guest of its own, since a lockdown cannot be lifted."""
    with boot(series) as guest:
        guest.run(f"mount -t securityfs none {SECURITY}; echo integrity >{SECURITY}/lockdown")
        check_kernel_stacks(guest, "--method bpf")
        assert re.search("^Lockdown +integrity$", guest.run("bpfprof --doctor").stdout, re.M)

        guest.run(f"echo confidentiality >{SECURITY}/lockdown")
        check_falls_back(guest, "lockdown forbids BPF")

        # As in a container: nothing shows the lockdown, until the verifier refuses the sampler.
        guest.run(f"umount {SECURITY}")
        check_falls_back(guest, "the kernel refused the BPF programs")
