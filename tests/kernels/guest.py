#!/usr/bin/python3
"""Runs shell scripts as root in a QEMU guest that has bpfprof, busybox and no network."""

import argparse
import base64
import contextlib
import re
import select
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from harness import BPFPROF, ROOT, compile_program  # noqa: E402

SERIES = ["6.1", "6.12"]
WORKLOADS = ["split", "deep", "branchy", "pingpong", "types"]
MODULES = ["btrfs", "loop", "fuse"]
TIMEOUT_S = 300
BOOT_S = 60
BOOT_TRIES = 4


def kernel_folder(series):
    """Holds vmlinuz and lib/modules."""
    folder = ROOT / f"build/kernels/{series}"
    if not folder.exists():
        subprocess.run([ROOT / "tools/fetch-kernel", series, folder, *MODULES], check=True)
    return folder


def libraries_of(program):
    return re.findall(r"(/\S+) \(0x", subprocess.run(["ldd", program], capture_output=True,
                                                     text=True).stdout)


def write_initramfs(folder, kernel, programs):
    files = {"/init": Path(__file__).with_name("init"), "/bin/sh": shutil.which("busybox"),
             "/bin/busybox": shutil.which("busybox")}
    for program in programs:
        files[f"/usr/bin/{Path(program).name}"] = program
        files.update((library, library) for library in libraries_of(program))
    root = folder / "root"
    shutil.copytree(kernel / "lib", root / "lib")
    for name, source in files.items():
        (root / name[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / name[1:])
    subprocess.run("chmod -R a+rX . && find . | cpio --quiet -o -H newc -R 0:0 >../initramfs",
                   shell=True, cwd=root, check=True)
    return folder / "initramfs"


class Guest:
    def __init__(self, qemu, console):
        self.qemu = qemu
        self.console = console

    def read_line(self):
        spoke = select.select([self.qemu.stdout], [], [], TIMEOUT_S)[0]
        line = self.qemu.stdout.readline() if spoke else b""
        assert line, f"the guest did not answer; its console:\n{self.console.read_text()}"
        return line

    def run(self, script, status=0):
        """Runs a script under `sh -e` in a new folder. Checks its status unless that is None."""
        self.qemu.stdin.write(base64.b64encode(script.encode()) + b"\n")
        self.qemu.stdin.flush()
        code, *streams = self.read_line().split(b",")
        out, err = (base64.b64decode(stream).decode(errors="replace") for stream in streams)
        assert status in (None, int(code)), f"exited with {int(code)}: {err}"
        return subprocess.CompletedProcess(script, int(code), out, err)


@contextlib.contextmanager
def boot(series, extra_programs=()):
    """A running Guest. The programs are on its PATH, as are bpfprof and the workloads."""
    programs = [BPFPROF, shutil.which("setpriv"), *map(compile_program, WORKLOADS)]
    kernel = kernel_folder(series)
    with tempfile.TemporaryDirectory(prefix="bpfprof-guest-") as scratch:
        console = Path(scratch, "console")
        # With a thread for each CPU, QEMU 7.2 can run stale code while the kernel patches itself.
        argv = ["qemu-system-x86_64", "-accel", "tcg,thread=single", "-cpu", "max,la57=off",
                "-smp", "2", "-m", "1G", "-nodefaults", "-nic", "none", "-display", "none",
                "-no-reboot",
                "-serial", f"file:{console}", "-serial", "stdio", "-kernel", kernel / "vmlinuz",
                "-initrd", write_initramfs(Path(scratch), kernel, [*programs, *extra_programs]),
                "-append", "console=ttyS0 quiet panic=-1 mitigations=off"]
        # Now and then QEMU stalls in the boot, before any of our programs has run.
        for tries_left in reversed(range(BOOT_TRIES)):
            with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as qemu:
                try:
                    if tries_left and not select.select([qemu.stdout], [], [], BOOT_S)[0]:
                        continue
                    guest = Guest(qemu, console)
                    assert guest.read_line().strip() == b"ready"
                    yield guest
                    return
                finally:
                    qemu.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", "--kernel", action="append", choices=SERIES, help="default: each")
    parser.add_argument("-a", "--add", action="append", default=[], metavar="PROGRAM",
                        help="put a program on the guest's PATH, with its libraries")
    parser.add_argument("script")
    args = parser.parse_args()

    worst = 0
    for series in args.kernel or SERIES:
        print(f"== Linux {series}", file=sys.stderr)
        with boot(series, args.add) as guest:
            result = guest.run(args.script, status=None)
        print(result.stdout, end="", flush=True)
        print(result.stderr, end="", file=sys.stderr)
        worst = max(worst, result.returncode)
    return worst


if __name__ == "__main__":
    sys.exit(main())
