"""Runs the real bpfprof, and the programs that it profiles, for tests."""

import collections
import contextlib
import hashlib
import json
import os
import pwd
import select
import shutil
import signal
import struct
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BPFPROF = Path(os.environ.get("BPFPROF", ROOT / "build/bpfprof")).resolve()
WORKLOADS = ROOT / "tests/workloads"
PROGRAM_CACHE = ROOT / "build/programs"
NOBODY = pwd.getpwnam("nobody")
TIMEOUT_S = 120  # only ever reached by a test that is failing


def wait_until(condition, what="the condition"):
    """Polls until condition() is true, and returns its value."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def read_line(stream):
    """The next line from a child's pipe, without reading ahead; "" at its end."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([stream], [], [], TIMEOUT_S)[0], "gave up waiting for a line"
        if not (byte := os.read(stream.fileno(), 1)):
            break
        line += byte
    return line.decode(errors="replace")


def cpu_seconds(pid):
    """The CPU time that a live process has used."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def use_cpu(pid, seconds):
    """Waits until a live process has used that much more CPU time."""
    goal = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= goal, "the target to run")


def parse_folded(text):
    """A Counter of samples by "comm;root;...;leaf"."""
    stacks = collections.Counter()
    for line in text.splitlines():
        stack, _, count = line.rpartition(" ")
        stacks[stack] += int(count)
    return stacks


def percent_with(stacks, text):
    """The percentage of samples whose folded stack contains the text."""
    assert stacks.total(), "there are no samples"
    return 100 * sum(count for stack, count in stacks.items() if text in stack) / stacks.total()


def segments_in(path):
    """Counts the sections that divide a file, as docs/file-format.md lays it out."""
    data, offset, count = path.read_bytes(), 24, 1
    while offset + 16 <= len(data):
        tag, _, _, size = struct.unpack_from("<4sIII", data, offset)
        count += tag == b"NEXT"
        offset += 16 + size + 8
    return count


def compile_program(name, source=None, flags=(), compiler=None):
    """Builds tests/workloads/NAME, or the given source, at -O2 -g. Returns the cached program."""
    file = Path(name if Path(name).suffix else f"{name}.c")
    compiler = compiler or ("g++" if file.suffix == ".cpp" else "gcc")
    text = source or (WORKLOADS / file).read_text()
    key = hashlib.sha256(repr((name, text, compiler, tuple(flags))).encode()).hexdigest()
    program = PROGRAM_CACHE / key[:16] / file.stem
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        path = program.with_name(file.name) if source else WORKLOADS / file
        if source:
            path.write_text(source)
        with tempfile.TemporaryDirectory(dir=program.parent) as scratch:
            built = Path(scratch, file.stem)
            subprocess.run([compiler, "-O2", "-g", "-pthread", path, *flags, "-o", built],
                           check=True)
            built.rename(program)
    return program


class Sandbox:
    """One test's folder, in which every command runs. Ends what it started when it is closed.

    Keyword arguments go to subprocess.Popen, except that `env` adds to the environment, and
    `user=NOBODY` runs the command as that user, without privileges.
    """

    def __init__(self, folder, cleanup):
        self.dir = folder
        self.cleanup = cleanup

    def build(self, name, source=None, flags=(), compiler=None):
        """As compile_program(), but returns a copy in this folder."""
        return Path(shutil.copy(compile_program(name, source, flags, compiler), self.dir))

    def spawn(self, *argv, env=None, user=None, **options):
        """Starts any program, in a process group of its own, with its output in pipes."""
        inherited = {name: value for name, value in os.environ.items()
                     if not name.startswith(("SUDO_", "DEBUGINFOD_", "NO_COLOR", "COLUMNS"))}
        defaults = dict(cwd=self.dir, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                        stderr=subprocess.PIPE, encoding="utf-8", errors="replace",
                        start_new_session=True, env=inherited | (env or {}))
        if user:
            self.give_to(user)
            defaults.update(user=user.pw_uid, group=user.pw_gid, extra_groups=[])
        child = subprocess.Popen([str(word) for word in argv], **(defaults | options))
        self.cleanup.enter_context(child)
        self.cleanup.callback(self.end, child)
        return child

    @staticmethod
    def end(child):
        """Kills a process that spawn() started, with its group, unless it was waited for."""
        if child.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.kill()
            child.wait()

    def execute(self, *argv, status=0, input=None, **options):
        """Runs any program to its end, and checks its exit status unless that is None."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        if isinstance(input, bytes):
            options.update(encoding=None, errors=None)
        child = self.spawn(*argv, **options)
        out, err = child.communicate(input, timeout=TIMEOUT_S)
        assert status in (None, child.returncode), f"{argv} exited with {child.returncode}: {err}"
        return subprocess.CompletedProcess(argv, child.returncode, out, err)

    def give_to(self, user):
        os.chown(self.dir, user.pw_uid, user.pw_gid)

    def program(self, user=None):
        """bpfprof's path. Another user gets a copy, as the checkout may be closed to them."""
        if not user:
            return BPFPROF
        copy = self.dir / ".bpfprof"
        return copy if copy.exists() else shutil.copy(BPFPROF, copy)

    def run(self, *args, **options):
        """Runs bpfprof as execute() does."""
        return self.execute(self.program(options.get("user")), *args, **options)

    def start(self, *args, **options):
        """Starts bpfprof as spawn() does."""
        return self.spawn(self.program(options.get("user")), *args, **options)

    def start_recording(self, *args, **options):
        """Starts bpfprof, without -q, and returns once it says that it is recording."""
        child = self.start(*args, **options)
        said = ""
        while "bpfprof: recording " not in said:
            line = read_line(child.stderr)
            assert line, f"bpfprof ended early: {said}"
            said += line
        return child

    def record_for(self, pid, seconds, *args, **options):
        """Attaches until the process has used that much more CPU time, and returns the report."""
        recorder = self.start_recording("-p", pid, *args, **options)
        use_cpu(pid, seconds)
        recorder.send_signal(signal.SIGINT)
        out, err = recorder.communicate(timeout=TIMEOUT_S)
        assert recorder.returncode == 0, err
        return out

    def json(self, *args, **options):
        return json.loads(self.run("--format", "json", *args, **options).stdout)

    def folded(self, *args, **options):
        return parse_folded(self.run("--format", "folded", *args, **options).stdout)
