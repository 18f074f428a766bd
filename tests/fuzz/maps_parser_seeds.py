from pathlib import Path


def seeds(bpfprof):
    yield Path("/proc/self/maps").read_bytes()[:2000]
    yield b"1000-2000 r-xs 00001000 103:0a 77        /a b\\012c (deleted)\r\n"
