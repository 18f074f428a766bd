def seeds(bpfprof):
    yield b"1000 100 first name\r\n0x1040 0x10 second\n\n2000 1 last"
    yield (b"c1000000 T _text\nc1000000 t start\nc1000200 T _etext\n"
           b"ffffffffc0001000 t read\t[ext4]\nffffffffc0002000 t bpf_prog_a\t[bpf]\n")
