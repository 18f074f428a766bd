def seeds(bpfprof):
    yield b"1000 100 first name\r\n0x1040 0x10 second\n\n2000 1 last"
    yield b"100 T _text\n100 t start\n200 T _etext\n400 t read\t[ext4]\n900 t bpf_prog_a\t[bpf]\n"
