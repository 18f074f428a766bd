"""The code of a module is named without reading the kernel's whole list of symbols."""

import pytest
from guest import SERIES, boot
from harness import percent_with
from scripts import folded

WRITER = "dd if=/dev/zero of=/disk/file bs=512 count=20000"


@pytest.mark.parametrize("series", SERIES)
def test_functions_of_a_module(series):
    with boot(series, ["/usr/sbin/mkfs.btrfs"]) as guest:
        guest.run("""
            modprobe -a loop btrfs
            truncate -s 128M /tmp/image; mkfs.btrfs -q /tmp/image >&2
            mkdir /disk; mount -o loop /tmp/image /disk
            mount --bind /dev/null /proc/kallsyms""")
        stacks = folded(guest, f"bpfprof -o /tmp/profile.data --format folded -- {WRITER}")
        report = guest.run("bpfprof -i /tmp/profile.data --sort dso").stdout
    assert percent_with(stacks, ";btrfs_do_write_iter_[k];btrfs_buffered_write_[k]") > 20
    assert "[btrfs]" in report
