"""What a launched command inherits, and how its end and ours are reported."""

import contextlib
import fcntl
import json
import os
import pty
import resource
import select
import signal
import termios

import pytest
from harness import NOBODY, TIMEOUT_S, percent_with, read_line, use_cpu, wait_until

SUDO = {"SUDO_UID": str(NOBODY.pw_uid), "SUDO_GID": str(NOBODY.pw_gid), "SUDO_USER": "nobody"}

# Says its pid, spins, and names each signal that it catches. Exits with 7 after SIGTERM.
CATCHER = r"""
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
static void caught(int number)
{
    dprintf(1, "caught %d\n", number);
    if (number == SIGTERM)
        _exit(7);
}
int main(void)
{
    signal(SIGINT, caught);
    signal(SIGTERM, caught);
    dprintf(1, "%d\n", getpid());
    for (;;)
        continue;
}
"""


class Terminal:
    """Runs bpfprof in the foreground of a pseudo-terminal."""

    def __init__(self, bpfprof, *args):
        self.keyboard, device = pty.openpty()
        bpfprof.cleanup.callback(os.close, self.keyboard)
        self.process = bpfprof.start(*args, stdin=device, stderr=device, env={"TERM": "xterm"},
                                     preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(device)
        self.screen = ""

    def shows(self, text):
        with contextlib.suppress(OSError):
            if select.select([self.keyboard], [], [], 0)[0]:
                self.screen += os.read(self.keyboard, 65536).decode()
        return text in self.screen

    def interrupt(self):
        os.write(self.keyboard, b"\x03")
        return self.process.communicate(timeout=TIMEOUT_S)[0]


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("kill -9 $$", 137)])
def test_status_is_the_commands(bpfprof, script, status):
    bpfprof.run("--", "sh", "-c", script, status=status)


def test_status_survives_an_ignored_sigchld(bpfprof):
    bpfprof.run("--", "sh", "-c", "exit 42", status=42,
                preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))


@pytest.mark.parametrize("program, status", [("no-such-program", 127), ("/etc/passwd", 126)])
def test_command_that_cannot_run(bpfprof, program, status):
    result = bpfprof.run("--", program, status=status)
    assert result.stderr.startswith(f"bpfprof: cannot run {program}: ")
    assert len(result.stderr.splitlines()) == 1
    assert not list(bpfprof.dir.iterdir())


@pytest.mark.parametrize("args, cause", [
    (["-e", "no-such-event"], "no-such-event"),
    (["-o", "absent/x.data"], "absent/x.data"),
    (["-o", "absent/x.json"], "absent/x.json"),
    (["-C", "8000"], "CPU 8000"),
])
def test_our_failure_comes_before_the_command_runs(bpfprof, args, cause):
    result = bpfprof.run(*args, "--", "touch", "ran", status=125)
    assert cause in result.stderr and len(result.stderr.splitlines()) == 1
    assert not list(bpfprof.dir.iterdir())


def test_options_after_the_dashes_are_the_commands(bpfprof):
    assert bpfprof.run("-q", "--", "printf", "%s|", "--help", "--", "-p").stdout == "--help|--|-p|"


def test_command_keeps_standard_input_and_output(bpfprof):
    result = bpfprof.run("-q", "--", "cat", input="text")
    assert (result.stdout, result.stderr) == ("text", "")


def test_commands_output_stays_out_of_a_parsed_report(bpfprof):
    result = bpfprof.run("-q", "--format", "json", "--", "echo", "hello")
    assert result.stderr == "hello\n"
    assert "samples" in json.loads(result.stdout)


@pytest.mark.parametrize("probe", [
    ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"],
    ["cat", "/proc/self/limits"],
    ["ls", "/proc/self/fd"],
    ["env"],
], ids=["signals", "limits", "descriptors", "environment"])
@pytest.mark.parametrize("ignored", [[], [signal.SIGPIPE, signal.SIGHUP, signal.SIGCHLD]])
def test_command_starts_as_it_would_without_us(bpfprof, probe, ignored):
    def prepare():
        resource.setrlimit(resource.RLIMIT_NOFILE, (512, 4096))
        for number in ignored:
            signal.signal(number, signal.SIG_IGN)

    assert (bpfprof.run("-q", "--", *probe, preexec_fn=prepare).stdout
            == bpfprof.execute(*probe, preexec_fn=prepare).stdout)


def test_under_sudo_the_command_is_the_invoking_users(bpfprof):
    bpfprof.give_to(NOBODY)
    script = "id -u; id -ru; id -G; echo $HOME $USER; grep CapEff /proc/self/status"
    assert bpfprof.run("-q", "--", "sh", "-c", script, env=SUDO).stdout.split() == [
        str(NOBODY.pw_uid), str(NOBODY.pw_uid),
        *map(str, os.getgrouplist("nobody", NOBODY.pw_gid)), NOBODY.pw_dir, "nobody",
        "CapEff:", "0" * 16]


def test_as_root_keeps_root(bpfprof):
    bpfprof.give_to(NOBODY)
    assert bpfprof.run("-q", "--as-root", "--", "id", "-u", env=SUDO).stdout == "0\n"


def test_under_sudo_files_are_the_invoking_users(bpfprof):
    bpfprof.give_to(NOBODY)
    stacks = bpfprof.folded("-o", "out.json", "--", bpfprof.build("split"), 0.2, env=SUDO)
    assert percent_with(stacks, "main;sixty;leaf") > 30
    for name in ("bpfprof.data", "out.json"):
        status = (bpfprof.dir / name).stat()
        assert (status.st_uid, status.st_mode & 0o777) == (NOBODY.pw_uid, 0o600)


def test_duration_ends_the_command_with_sigterm(bpfprof):
    bpfprof.run("-d", "100ms", "--", "sleep", TIMEOUT_S * 2, status=128 + signal.SIGTERM)


def test_duration_ends_a_stopped_command(bpfprof):
    bpfprof.run("-d", 0.3, "--", "sh", "-c", "kill -STOP $$; while :; do :; done",
                status=128 + signal.SIGTERM)


def test_command_that_will_not_end_does_not_hold_up_the_recording(bpfprof):
    script = "trap '' TERM; echo $$; while :; do :; done"
    recorder = bpfprof.start_recording("--", "sh", "-c", script)
    pid = int(read_line(recorder.stdout))
    use_cpu(pid, 0.1)
    recorder.terminate()
    assert "saved" in read_line(recorder.stderr)
    assert "waiting for sh" in read_line(recorder.stderr)
    os.kill(pid, signal.SIGKILL)
    assert "samples" in recorder.communicate(timeout=TIMEOUT_S)[0]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_is_passed_on_and_the_recording_is_kept(bpfprof, number):
    recorder = bpfprof.start("--", "sh", "-c", "echo $$; while :; do :; done")
    use_cpu(int(read_line(recorder.stdout)), 0.1)
    recorder.send_signal(number)
    assert "samples" in recorder.communicate(timeout=TIMEOUT_S)[0]
    assert recorder.returncode == 128 + number
    assert bpfprof.json()["samples"] > 0


def test_ctrl_c_reaches_the_command_once_and_sigterm_follows(bpfprof):
    terminal = Terminal(bpfprof, "-q", "--", bpfprof.build("catcher", CATCHER))
    use_cpu(int(read_line(terminal.process.stdout)), 0.1)
    assert terminal.interrupt() == f"caught {signal.SIGINT:d}\ncaught {signal.SIGTERM:d}\n"
    assert terminal.process.returncode == 7
    assert bpfprof.json()["samples"] > 0


@pytest.mark.parametrize("launched", [False, True])
def test_progress_shows_on_a_terminal(bpfprof, launched):
    command = [bpfprof.build("split"), TIMEOUT_S]
    source = ["--", *command] if launched else ["-p", bpfprof.spawn(*command).pid]
    terminal = Terminal(bpfprof, *source)
    wait_until(lambda: terminal.shows(" samples"), "the progress line")
    assert "leaf" in terminal.interrupt()


def test_progress_stays_out_of_a_pipe(bpfprof):
    notes = bpfprof.run("--", bpfprof.build("split"), 1.2).stderr
    assert [line.split()[1] for line in notes.splitlines()] == ["recording", "saved"]
    assert "\033" not in notes
