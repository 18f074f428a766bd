SOURCE = """
extern "C" int puts(const char *);
namespace shop { static int twice(const char *text) { return puts(text) + puts(text); } }
int sell(const char *text) { return shop::twice(text) + 1; }
"""
SMALL = ["-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro"]


def seeds(bpfprof):
    for flags in ([], ["-m32"], ["-gz"], ["-gdwarf-4"], ["-s"]):
        yield bpfprof.build("shop.cpp", source=SOURCE, flags=SMALL + flags).read_bytes()
