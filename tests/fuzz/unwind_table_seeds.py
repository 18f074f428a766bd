"""Small libraries with each kind of unwind data, or none."""

SOURCE = """
int other(void *);
int plain(int x) { return other(&x) + 1; }
int realigned(int n) { _Alignas(64) char a[64]; char b[n]; return other(a) + other(b); }
int branches(int x) { return x > 3 ? plain(x) * plain(x + 1) : x; }
#define TIMES_8(code) code code code code code code code code
int large(int x) { TIMES_8(TIMES_8(x += plain(x);)) return x; }
"""

# The Go toolchain's smallest table is too large to mutate well, so here is one of one function.
GO_SOURCE = """
    .text
code: sub $24, %rsp; mov %rbp, 16(%rsp); mov %rax, %rsp; add $24, %rsp; ret
end:
    .section .gopclntab, "aw"
header: .long 0xfffffff1; .byte 0, 0, 1, 8
    .quad 1, 1, code, names - header, units - header, files - header, values - header, list - header
names: .asciz "runtime.systemstack", "inlined"
units: .long 0
files: .asciz "a.go"
values: .byte 0
sizes: .byte 2, 4, 48, 12, 47, 1, 0
zero: .byte 2, 17, 0
calls: .byte 0, 4, 2, 13, 0
list: .long 0, record - list, end - code
record: .long 0, 0, 0, 0, sizes - values, zero - values, sizes - values, 3, 0, 1
    .byte 0, 2, 0, 4
    .long 0, 0, calls - values, -1, -1, -1, 0
tree: .long 0, 20, 0, 1
    .data
    .quad header, names; .fill 20, 8; .quad code; .fill 17, 8; .quad tree
    .section .note.GNU-stack, "", @progbits
"""

SMALL = ["-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro"]


def seeds(bpfprof):
    no_tables = "-fno-asynchronous-unwind-tables"
    for flags in (["-s"], ["-s", "-m32"], ["-s", "-fuse-ld=lld"], ["-s", no_tables],
                  ["-g1", no_tables], ["-g1", "-gz", no_tables]):
        yield bpfprof.build("seed", SOURCE, SMALL + flags).read_bytes()
    yield bpfprof.build("seed.s", GO_SOURCE, SMALL + ["-s"]).read_bytes()
