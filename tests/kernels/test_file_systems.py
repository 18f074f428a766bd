"""Programs and output files on file systems that bend the usual rules."""

import shutil

import pytest
from guest import SERIES, boot
from harness import compile_program, percent_with
from scripts import AS_USER, BPFPROF, beside, check_split, folded, paranoia

TOOLS = ["mkfs.btrfs", "btrfs", "bindfs", "fusermount"]
UNDER_SUDO = "SUDO_UID=1000 SUDO_GID=1000"
AWAIT_PROGRAMS = """
for id in $ids; do until grep -qE '^(app|red)$' /proc/$id/comm; do sleep 0.1; done; done
"""
SPINNER = """
__attribute__((noinline)) void spin_in_NAME(void) { for (volatile int i = 0; i < 1000000; i++); }
int main(void) { for (;;) spin_in_NAME(); }
"""


def spinner(name):
    """A program without a build id, which runs for ever."""
    return compile_program(name, SPINNER.replace("NAME", name), ["-static", "-Wl,--build-id=none"])


@pytest.fixture(scope="module", params=SERIES)
def guest(request):
    tools = [shutil.which(tool, path="/usr/bin:/usr/sbin:/bin:/sbin") for tool in TOOLS]
    with boot(request.param, [*tools, spinner("red"), spinner("blue")]) as running:
        running.run(paranoia(2))
        yield running


@pytest.fixture(scope="module")
def subvolumes(guest):
    """/disk/red/app and /disk/blue/app are different programs with one inode number."""
    inodes = guest.run("""
        modprobe -a loop btrfs
        truncate -s 128M /tmp/image; mkfs.btrfs -q /tmp/image >&2
        mkdir /disk /current; mount -o loop /tmp/image /disk
        for name in red blue; do
            btrfs -q subvolume create /disk/$name; cp /usr/bin/$name /disk/$name/app
            stat -c %i /disk/$name/app
        done""").stdout.split()
    assert inodes[0] == inodes[1]


def test_one_path_and_inode_in_two_subvolumes(guest, subvolumes):
    containers = [f"unshare -m sh -c 'mount --bind /disk/{name} /current; exec /current/app'"
                  for name in ("red", "blue")]
    stacks = folded(guest, beside(*containers) + AWAIT_PROGRAMS
                    + f"{BPFPROF} --format folded -p $(echo $ids | tr ' ' ,) -d 0.5", enough=100)
    assert percent_with(stacks, ";main;spin_in_red") > 20
    assert percent_with(stacks, ";main;spin_in_blue") > 20


@pytest.mark.parametrize("prefix", ["", AS_USER], ids=["root", "user"])
def test_path_that_now_leads_to_another_subvolume(guest, subvolumes, prefix):
    stacks = folded(guest, f"""
        mount --bind /disk/red /current
        {beside(f"{prefix} /current/app")}
        trap 'kill $ids; umount -l /current; umount -l /current' EXIT
        {AWAIT_PROGRAMS}
        mount --bind /disk/blue /current
        {prefix} {BPFPROF} --format folded -p $! -d 0.5""", enough=50)
    assert percent_with(stacks, ";main;spin_in_red") > 90


@pytest.fixture(scope="module")
def private_mount(guest):
    """/fuse admits user 1000 alone, and holds two programs."""
    guest.run(f"""
        [ -e /dev/fuse ] || modprobe fuse
        mkdir /etc; ln -s /proc/self/mounts /etc/mtab; echo user:x:1000:1000::/: >/etc/passwd
        chmod 666 /dev/fuse; chmod u+s /usr/bin/fusermount
        mkdir /behind /fuse; cp /usr/bin/split /usr/bin/red /behind; chown 1000:1000 /behind /fuse
        {AS_USER} bindfs --no-allow-other /behind /fuse
        {AS_USER} test -x /fuse/split""")
    assert "Permission denied" in guest.run("ls /fuse", status=1).stderr


def test_command_on_a_private_mount(guest, private_mount):
    check_split(folded(guest, f"{BPFPROF} --format folded -- {AS_USER} /fuse/split 0.6"))


def test_running_program_on_a_private_mount(guest, private_mount):
    stacks = folded(guest, beside(f"{AS_USER} /fuse/red") + AWAIT_PROGRAMS
                    + f"{BPFPROF} --format folded -p $! -d 0.5", enough=50)
    assert percent_with(stacks, ";main;spin_in_red") > 90


def test_output_on_the_invokers_private_mount(guest, private_mount):
    outputs = "-o /fuse/run.data -o /fuse/run.svg"
    check_split(folded(guest, f"{UNDER_SUDO} {BPFPROF} {outputs} --format folded -- split 1.5"))
    owners = guest.run("stat -c %u /behind/run.data /behind/run.svg").stdout
    assert owners.split() == ["1000", "1000"]
    guest.run(f"{UNDER_SUDO} {BPFPROF} --diff -o /fuse/run.data -- split 0.6")
    read_back = f"{UNDER_SUDO} bpfprof -i /fuse/run.data --format folded"
    assert percent_with(folded(guest, read_back, enough=1), ";main;sixty;leaf") > 0


def test_server_that_never_answers_does_not_hang_the_recording(guest, private_mount):
    stacks = folded(guest, beside(f"{AS_USER} /fuse/red") + AWAIT_PROGRAMS + f"""
        server=$(pidof bindfs)
        trap 'kill -CONT $server; kill $ids' EXIT
        until [ $(cut -d' ' -f14 /proc/$!/stat) -gt 10 ]; do sleep 0.1; done
        kill -STOP $server
        {BPFPROF} --format folded -p $! -d 0.5""", enough=1)
    assert percent_with(stacks, "[red+0x") > 90


def test_fuse_server_that_never_answers_is_waited_for_once(guest, private_mount):
    result = guest.run(f"""
        cp /usr/bin/blue /behind
        {beside(f"{AS_USER} /fuse/red", f"{AS_USER} /fuse/blue")}
        server=$(pidof bindfs)
        trap 'kill -CONT $server; kill $ids' EXIT
        for id in $ids; do
            until [ $(cut -d' ' -f14 /proc/$id/stat) -gt 30 ]; do sleep 0.1; done
        done
        kill -STOP $server
        {BPFPROF} -p $(echo $ids | tr ' ' ,) -d 0.5""")
    assert "[red+0x" in result.stdout and "[blue+0x" in result.stdout
    assert result.stderr.count("FUSE mount is too slow") == 1


def test_full_disk_behind_a_fuse_mount_is_reported_as_full(guest, private_mount):
    result = guest.run(f"""
        mkdir /behind/small; mount -t tmpfs -o size=8k,uid=1000 none /behind/small
        trap 'umount -l /behind/small' EXIT
        head -c 8192 /dev/zero >/behind/small/filler
        {UNDER_SUDO} {BPFPROF} -o /fuse/small/run.data -- split 0.3""", status=None)
    assert "No space left" in result.stderr and "Permission denied" not in result.stderr
