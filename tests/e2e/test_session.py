"""How a recording starts and ends, and where its results go."""

import gzip
import json
import os
import signal

import pytest
from harness import NOBODY, TIMEOUT_S, parse_folded, percent_with, use_cpu


@pytest.fixture
def target(bpfprof):
    process = bpfprof.spawn(bpfprof.build("split"), TIMEOUT_S)
    use_cpu(process.pid, 0.01)
    return process


@pytest.fixture(scope="module")
def recording(shared_bpfprof):
    shared_bpfprof.run("-q", "--", shared_bpfprof.build("split"), 0.3)
    return shared_bpfprof.dir / "bpfprof.data"


def finish(recorder):
    out, err = recorder.communicate(timeout=TIMEOUT_S)
    assert recorder.returncode == 0, err
    return out


def names_in(bpfprof):
    return sorted(path.name for path in bpfprof.dir.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_finishes_the_recording_and_spares_the_target(bpfprof, target, number):
    recorder = bpfprof.start_recording("-p", target.pid)
    use_cpu(target.pid, 0.1)
    recorder.send_signal(number)
    assert "leaf" in finish(recorder)
    assert target.poll() is None
    assert names_in(bpfprof) == ["bpfprof.data", "split"]


def test_under_nohup_a_hang_up_is_ignored(bpfprof, target):
    recorder = bpfprof.start_recording(
        "-p", target.pid, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    recorder.send_signal(signal.SIGHUP)
    use_cpu(target.pid, 0.3)
    assert recorder.poll() is None


@pytest.mark.parametrize("option", ["-p", "-t"])
def test_recording_ends_when_the_last_target_exits(bpfprof, target, option):
    other = bpfprof.spawn("sleep", TIMEOUT_S)
    recorder = bpfprof.start_recording(option, f"{target.pid},{other.pid}")
    other.kill()
    use_cpu(target.pid, 0.3)
    assert recorder.poll() is None
    target.kill()
    assert "leaf" in finish(recorder)


def test_duration_ends_an_attachment(bpfprof, target):
    assert percent_with(bpfprof.folded("-p", target.pid, "-d", 0.5), "leaf") > 90
    assert target.poll() is None


def test_command_beside_a_target_only_times_the_recording(bpfprof, target):
    stacks = bpfprof.folded("-p", target.pid, "--", bpfprof.build("deep"), 3, 0.3)
    assert {stack.split(";")[0] for stack in stacks} == {"split"}


def test_nothing_is_sampled_during_the_delay(bpfprof):
    assert bpfprof.json("--delay", TIMEOUT_S, "--", bpfprof.build("split"), 0.1)["samples"] == 0


def test_sampling_starts_after_the_delay(bpfprof, target):
    assert percent_with(bpfprof.folded("-p", target.pid, "--delay", 0.1, "-d", 0.5), "leaf") > 90


def test_attached_process_is_described_by_its_command_line(bpfprof, target):
    assert f"split {TIMEOUT_S}" in bpfprof.record_for(target.pid, 0.1, "--info")


def test_missing_process_is_one_line(bpfprof):
    result = bpfprof.run("-p", 99999999, status=1)
    assert "no process 99999999" in result.stderr and len(result.stderr.splitlines()) == 1
    assert names_in(bpfprof) == []


def test_another_users_process_is_refused_with_the_remedy(bpfprof, target):
    result = bpfprof.run("-p", target.pid, user=NOBODY, status=1)
    assert "sudo" in result.stderr and len(result.stderr.splitlines()) == 1


def test_quiet_prints_nothing_and_saves(bpfprof):
    result = bpfprof.run("-q", "-o", "my run.data", "--", bpfprof.build("split"), 0.1)
    assert (result.stdout, result.stderr) == ("", "")
    assert names_in(bpfprof) == ["my run.data", "split"]


def test_unwritable_default_name_still_gives_a_report(bpfprof):
    result = bpfprof.run("--", bpfprof.build("split"), 0.1, cwd="/proc")
    assert "will not be saved" in result.stderr
    assert "leaf" in result.stdout


def test_live_report_equals_that_of_the_saved_file(bpfprof):
    assert bpfprof.folded("--", bpfprof.build("split"), 1) == bpfprof.folded()


def test_reading_saves_nothing(bpfprof, recording):
    assert "leaf" in bpfprof.run("-i", recording).stdout
    assert names_in(bpfprof) == []


def test_inputs_are_merged_and_can_be_saved(bpfprof, recording):
    once = bpfprof.folded("-i", recording)
    bpfprof.run("-q", "-i", recording, "-i", "-", "-o", "sum.data", input=recording.read_bytes())
    assert bpfprof.folded("-i", "sum.data") == once + once


def test_exports_go_by_extension(bpfprof, recording):
    names = ["a.csv", "a.folded", "a.json", "a.pb.gz", "a.txt"]
    bpfprof.run("-q", "-i", recording, *(f"-o{name}" for name in names))
    assert names_in(bpfprof) == names
    for name, format in (("a.csv", "csv"), ("a.json", "json"), ("a.txt", "text")):
        assert (bpfprof.dir / name).read_text() == bpfprof.run("-i", recording, "--format",
                                                               format).stdout
    assert (parse_folded((bpfprof.dir / "a.folded").read_text()).total()
            == json.loads((bpfprof.dir / "a.json").read_text())["samples"])
    assert b"sixty" in gzip.decompress((bpfprof.dir / "a.pb.gz").read_bytes())


def test_failed_export_keeps_the_earlier_file(bpfprof, recording):
    (bpfprof.dir / "a.txt").write_text("earlier")
    bpfprof.run("-i", recording, "-e", "no-such-event", "-o", "a.txt", status=1)
    assert names_in(bpfprof) == ["a.txt"]
    assert (bpfprof.dir / "a.txt").read_text() == "earlier"


@pytest.mark.parametrize("view", [[], ["--samples"], ["--format", "json"], ["--format", "csv"],
                                  ["--format", "folded"]], ids=" ".join)
def test_closed_pipe_ends_quietly(bpfprof, recording, view):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        assert bpfprof.run("-i", recording, *view, stdout=pipe).stderr == ""


def test_closed_error_pipe_does_not_cost_the_recording(bpfprof):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        assert "leaf" in bpfprof.run("--", bpfprof.build("split"), 0.1, stderr=pipe).stdout


def test_closed_standard_streams_do_not_damage_the_file(bpfprof):
    bpfprof.run("--", bpfprof.build("split"), 0.1, status=125,
                preexec_fn=lambda: os.closerange(0, 3))
    assert percent_with(bpfprof.folded(), "leaf") > 80


def test_full_standard_output_is_an_error(bpfprof, recording):
    with open("/dev/full", "w") as full:
        assert "No space left" in bpfprof.run("-i", recording, stdout=full, status=1).stderr
