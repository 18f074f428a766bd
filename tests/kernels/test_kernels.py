"""The end-to-end core on each supported kernel, and all that needs a machine of its own."""

import collections
import json

import pytest
from guest import SERIES, boot
from harness import percent_with
from scripts import AS_USER, BPFPROF, beside, check_split, folded, gather, paranoia

WITH_CAPABILITIES = f"{AS_USER} --inh-caps +bpf,+perfmon --ambient-caps +bpf,+perfmon"


@pytest.fixture(scope="module", params=SERIES)
def guest(request):
    with boot(request.param) as running:
        assert running.run("uname -r").stdout.startswith(f"{request.param}.")
        yield running


def test_launched_command_has_whole_stacks(guest):
    check_split(folded(guest, f"{BPFPROF} --format folded -- split 0.6"))


def test_per_task_events(guest):
    check_split(folded(guest, f"{BPFPROF} --per-task --format folded -- split 0.6"))


def test_events_that_children_inherit_are_told_apart(guest):
    script = ("bpfprof --format json --per-task -e page-faults:u -e minor-faults:u -c 1 "
              "-- sh -c 'split 0.01; split 0.01; true'")
    faults, minor_faults = json.loads(guest.run(script).stdout)["events"]
    assert minor_faults["samples"] == pytest.approx(faults["samples"], rel=0.1)
    assert faults["samples"] > 100


def test_deep_stacks_are_whole(guest):
    """Once the rows are in the kernel: until then, a stack is only as long as its copy."""
    def ends_whole(seconds):
        script = f"{BPFPROF} --time {seconds / 2}- --format folded -- deep 1000 {seconds}"
        stacks = folded(guest, script, enough=50)
        return percent_with(stacks, ";main;" + "descend;" * 1000) > 90

    assert any(ends_whole(seconds) for seconds in (2, 8, 32))


def test_children_are_followed(guest):
    stacks = folded(guest, f"{BPFPROF} --format folded -- sh -c 'split 0.3; deep 3 0.3; true'")
    assert percent_with(stacks, "split;_start;") > 10 and percent_with(stacks, "deep;_start;") > 10


def test_attaching_records_only_the_target(guest):
    stacks = folded(guest, beside("deep 3 300", "split 300")
                    + f"{BPFPROF} --format folded -p $! -- deep 3 0.6")
    check_split(stacks)
    assert percent_with(stacks, "deep;") == 0


def test_kernel_frames_follow_user_ones(guest):
    stacks = folded(guest, beside("dd if=/dev/zero of=/dev/null bs=1M")
                    + "bpfprof --format folded -p $! -d 0.5")
    assert percent_with(stacks, ";vfs_read_[k];") > 50


def test_branch_records_are_emulated(guest):
    def count_calls():
        report = json.loads(guest.run(f"{BPFPROF} --branch --format json -- branchy 1").stdout)
        assert report["branch_source"] == "emulated"
        return collections.Counter(
            {name: sum(row["count"] for row in report["rows"]
                       if row["to_function"] == name and row["from_function"] == "step")
             for name in ("common", "rare")})

    calls = gather(count_calls, enough=500)
    assert 0.6 < calls["common"] / calls.total() < 0.8


def test_blocked_time_is_recorded(guest):
    stacks = folded(guest, "bpfprof -q --off-cpu -- sleep 0.5\n"
                           "bpfprof -e off-cpu --format folded", enough=1)
    assert percent_with(stacks, "nanosleep") > 0


def test_whole_system(guest):
    stacks = folded(guest, beside("split 300") + f"{BPFPROF} -a --format folded -- deep 3 0.6")
    assert percent_with(stacks, ";main;sixty;leaf") > 5
    assert percent_with(stacks, "deep;_start;") > 10


def test_whole_system_names_the_idle_task(guest):
    stacks = folded(guest, "bpfprof -a -d 0.5 --format folded", enough=50)
    assert percent_with(stacks, "swapper") > 0


@pytest.mark.parametrize("path", ["/sys/fs/cgroup/box", "box"])
def test_cgroup_records_its_descendants_and_nothing_else(guest, path):
    stacks = folded(guest, beside("split 300")
                    + "mkdir -p /sys/fs/cgroup/box/inner\n"
                    + "echo $! >/sys/fs/cgroup/box/inner/cgroup.procs\n"
                    + f"{BPFPROF} --cgroup {path} --format folded -- deep 3 0.6")
    check_split(stacks)
    assert {stack.split(";")[0] for stack in stacks} == {"split"}


def check_method(guest, level, prefix, method):
    record = f"{paranoia(level)} {prefix} bpfprof -q -- split 2\n"
    check_split(folded(guest, record + "mv bpfprof.data /tmp/last.data\n"
                                       "bpfprof -i /tmp/last.data --format folded", enough=100))
    report = json.loads(guest.run("bpfprof -i /tmp/last.data --format json").stdout)
    assert report["method"] == method


def test_capabilities_in_place_of_root_use_bpf(guest):
    check_method(guest, 2, WITH_CAPABILITIES, "bpf")


@pytest.mark.parametrize("level", [-1, 0, 1, 2])
def test_user_records_by_stack_copy(guest, level):
    check_method(guest, level, AS_USER, "stack-copy")


def test_root_records_at_paranoid_3(guest):
    check_method(guest, 3, "", "bpf")


@pytest.mark.parametrize("prefix", [AS_USER, WITH_CAPABILITIES], ids=["user", "capabilities"])
def test_paranoid_3_is_named_with_its_remedy(guest, prefix):
    result = guest.run(paranoia(3) + f"{prefix} bpfprof -- split 0.6", status=125)
    assert "perf_event_paranoid is 3" in result.stderr and "sudo" in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_doctor_names_paranoid_3(guest):
    report = guest.run(paranoia(3) + f"{AS_USER} bpfprof --doctor", status=1).stdout
    assert "sysctl kernel.perf_event_paranoid=2" in report and "not possible" in report


def test_user_may_not_record_the_whole_system(guest):
    assert "sudo" in guest.run(paranoia(2) + f"{AS_USER} bpfprof -a -d 1", status=1).stderr
