"""--types on programs whose data is known."""

import collections
import json

import perf_tool
import pytest
from harness import WORKLOADS

QUICK = ["-F", "4000", "-e", "cpu-clock:u"]

# What each function of shapes.c touches: type, offset, field and variable.
SHAPES = {
    "global": ("unsigned long", 0, None, "hits"),
    "function_static": ("int", 0, None, "calls"),
    "global_array": ("struct item", 8, "count", "table"),
    "thread_struct": ("pair", 8, "second", "mine"),
    "thread_static": ("long", 0, None, "hidden"),
    "on_stack": ("struct item", 16, "spare", None),
    "nested": ("struct shelf", 16, "totals.out", None),
    "member_array": ("struct shelf", 32, "items[].count", None),
    "flexible": ("struct shelf", 1016, "tail", None),
    "in_union": ("struct shelf", 984, "either.{whole|bytes}", None),
    "through_loads": ("struct item", 8, "count", None),
    "stepping": ("struct item", 16, "spare", None),
    "returned": ("struct item", 0, "key", None),
    "cast": (None, None, None, None),
}

CLASSES = """
    #include <vector>
    #define REPEAT for (int i = 0; i < 8000000; i++)
    #define BUMP(place) __atomic_fetch_add(&(place), 1, __ATOMIC_RELAXED)
    namespace shop {
    struct Empty {};
    struct Counted : Empty { static long all; long uses; };
    struct Named { virtual ~Named(); long id; };
    class Order : public Named, public Counted { public: long total; void add(); };
    long Counted::all;
    Named::~Named() {}
    __attribute__((noinline)) void Order::add() { REPEAT BUMP(total); }
    __attribute__((noinline)) void base(Order &order) { REPEAT BUMP(order.uses); }
    __attribute__((noinline)) void shared() { REPEAT BUMP(Counted::all); }
    __attribute__((noinline)) void each(std::vector<Order> &orders) {
        for (int i = 0; i < 80000; i++)
            for (Order &order : orders) BUMP(order.id);
    }
    }
    int main() {
        std::vector<shop::Order> orders(100);
        orders[0].add(); shop::base(orders[1]); shop::shared(); shop::each(orders);
    }
"""


def identity(row):
    return row["type"], row["offset"], row["field"], row["variable"]


def hottest_by_function(bpfprof, *args):
    """The data that each function's samples went to most, leaving out rows without a type."""
    report = bpfprof.json("--sort", "function,typeoff", *args)
    totals, hottest = collections.Counter(), {}
    for row in report["rows"]:
        totals[row["function"]] += row["samples"]
    for row in report["rows"]:
        if row["type"] and row["samples"] > totals[row["function"]] / 4:
            hottest.setdefault(row["function"], identity(row))
    return {name: hottest.get(name, (None,) * 4) for name in totals}


def check_shapes(bpfprof, program, but=()):
    """Reports after a plain recording, so that the code alone gives each answer."""
    bpfprof.run("-q", *QUICK, "--", program, 0.02)
    found = hottest_by_function(bpfprof)
    names = SHAPES.keys() - set(but)
    assert {name: found[name] for name in names} == {name: SHAPES[name] for name in names}
    return found


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-gdwarf-5", "-gdwarf-4", "-fno-pie -no-pie",
                                   "-fno-omit-frame-pointer", "-gdwarf-4 -fdebug-types-section"])
def test_each_way_to_reach_data(bpfprof, compiler, flags):
    found = check_shapes(bpfprof, bpfprof.build("shapes", flags=flags.split(), compiler=compiler))
    assert ("pair", 0, "first", None) in (found.get("inlined"), found.get("bump_first"))
    assert found["untyped_global"][0] is None


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_unoptimised_code(bpfprof, compiler):
    check_shapes(bpfprof, bpfprof.build("shapes", flags=["-O0"], compiler=compiler))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", [4, 5])
def test_split_dwarf(bpfprof, compiler, version):
    bpfprof.execute(compiler, "-O2", f"-gdwarf-{version}", "-gsplit-dwarf", "-c",
                    WORKLOADS / "shapes.c")
    bpfprof.execute(compiler, "shapes.o", "-o", "shapes")
    # gcc gives a split unit's thread-locals an address where their offset should be.
    check_shapes(bpfprof, "./shapes", but=["thread_struct", "thread_static"] * (compiler == "gcc"))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("model", ["global-dynamic", "initial-exec"])
def test_shared_library(bpfprof, compiler, model):
    flags = ["-shared", "-fPIC", f"-ftls-model={model}"]
    library = bpfprof.build("shapes", flags=flags, compiler=compiler)
    bpfprof.execute("gcc", library, "-o", "program")
    check_shapes(bpfprof, "./program")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("version", [4, 5])
def test_classes(bpfprof, compiler, version):
    program = bpfprof.build("classes.cpp", CLASSES, [f"-gdwarf-{version}"], compiler)
    found = hottest_by_function(bpfprof, *QUICK, "--", program)
    assert found["shop::Order::add"] == ("class shop::Order", 24, "total", None)
    assert found["shop::base"] == ("class shop::Order", 16, "uses", None)
    assert ("class shop::Order", 8, "id", None) in found.values()
    assert found["shop::shared"] == ("long", 0, None, "shop::Counted::all")


def build_units(bpfprof, compiler, **units):
    for name, text in units.items():
        (bpfprof.dir / f"{name}.c").write_text(text)
    bpfprof.execute(*compiler.split(), "-O2", "-g", *(f"{name}.c" for name in units))
    return "./a.out"


def test_class_that_another_unit_defines(bpfprof):
    header = "namespace n { struct Keyed { virtual void key(); long uses; }; }\n"
    program = build_units(
        bpfprof, "clang++ -x c++",
        a=header + "void use(n::Keyed *k) { for (int i = 0; i < 9000000; i++)"
                   " __atomic_fetch_add(&k->uses, 1, 0); }",
        b="struct Keyed { long other, wrong; } decoy;" + header + "void n::Keyed::key() {}"
          "void use(n::Keyed *); int main() { use(new n::Keyed); }")
    assert hottest_by_function(bpfprof, *QUICK, "--", program)["use"] == (
        "struct n::Keyed", 8, "uses", None)


def test_namesakes_stay_apart(bpfprof):
    unit = """struct node {{ long {0}; }}; static long count;
        void {0}(struct node *node) {{ for (int i = 0; i < 9000000; i++) {{
            __atomic_fetch_add(&node->{0}, 1, 0); __atomic_fetch_add(&count, 1, 0); }} }}"""
    program = build_units(bpfprof, "gcc", a=unit.format("left"), b=unit.format("right"),
                          main="void left(void *), right(void *);"
                               "int main() { long x; left(&x); right(&x); }")
    report = bpfprof.json("--types", *QUICK, "--", program)
    assert {(row["declared_at"], row["field"], row["variable"]) for row in report["rows"][:4]} == {
        ("a.c:1", "left", None), ("b.c:1", "right", None),
        (None, None, "count [a.c:1]"), (None, None, "count [b.c:1]")}
    assert {"layout", "layout_2"} <= bpfprof.json("--types=node").keys()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_time_is_shared_among_slow_loads_and_globals(bpfprof, compiler):
    program = bpfprof.build("types", flags=["-w"], compiler=compiler)
    report = bpfprof.json("--types", "-e", "cpu-clock:u", "--", program, 3)
    shares = collections.Counter()
    for row in report["rows"]:
        shares[row["variable"] or row["type"]] += row["percent"]
    assert min(shares[name] for name in ("struct node", "struct account", "hits", "misses")) > 15
    assert shares[None] < 10
    assert ("struct account", 80, "stats.balance", None) in map(identity, report["rows"][:4])
    assert sum(row["samples"] for row in report["rows"]) == report["memory_samples"]
    assert report["resolved_samples"] + sum(
        row["samples"] for row in report["unresolved"]) == report["samples"]


@pytest.fixture(scope="module")
def recorded(shared_bpfprof):
    """Recorded with --types, from a program that is gone."""
    program = shared_bpfprof.build("shapes")
    shared_bpfprof.run("-q", "--types", *QUICK, "--", program, 0.02)
    program.unlink()
    return shared_bpfprof


def test_saved_types_need_no_binary_and_registers_find_globals(recorded):
    found = hottest_by_function(recorded)
    assert {name: found[name] for name in SHAPES} == SHAPES
    assert found["untyped_global"] == SHAPES["global_array"]


def test_registers_tell_regions_apart(recorded):
    regions = {identity(row): row["region"] for row in recorded.json("--types")["rows"]}
    assert regions[SHAPES["global"]] == "global"
    assert regions[SHAPES["thread_struct"]] == "thread"
    assert regions[SHAPES["nested"]] == "heap"
    assert regions[SHAPES["on_stack"]] == "stack+heap"


def test_a_type_sums_its_members_and_variables(recorded):
    rows = recorded.json("--types", "--hierarchy")["rows"]
    item = [row for row in rows if row["type"] == "struct item"]
    assert len(item) > 3 and item[0]["samples"] == sum(row["samples"] for row in item[1:])


def test_layout_has_heat_holes_and_cache_lines(recorded):
    rows = recorded.json("--types=shelf")["layout"]
    members = {row["name"]: row for row in rows if row["kind"] == "member"}
    assert members["out"]["stores"] == members["totals"]["samples"] > 0
    assert members["in"]["samples"] == 0 < members["tail"]["samples"]
    assert members["items"]["type"] == "struct item[40]"
    assert (members["high"]["bit_offset"], members["high"]["bit_size"]) == (3, 7)
    assert [(row["offset"], row["size"], row["bit_size"]) for row in rows
            if row["kind"] == "hole"] == [(1, 7, None), (993, None, 54)]
    assert [row["offset"] for row in rows if row["kind"] == "cacheline"] == [960]
    assert "(cache line 15)" in recorded.run("--types=struct shelf").stdout


def test_unknown_type_is_an_error(recorded):
    assert "no sample touched a type named 'x'" in recorded.run("--types=x", status=1).stderr


def test_merged_profiles_share_types(recorded):
    once = recorded.json("--types")["rows"]
    twice = recorded.json("--types", "-i", "bpfprof.data", "-i", "bpfprof.data")["rows"]
    assert [(identity(row), 2 * row["samples"]) for row in once] == [
        (identity(row), row["samples"]) for row in twice]


def test_registers_settle_an_index_that_the_code_hides(bpfprof):
    program = bpfprof.build("offset", """
        struct three { long a, b, c; };
        __attribute__((noipa)) void at(struct three *base, long bytes) {
            for (int i = 0; i < 9000000; i++)
                __asm__ volatile("lock incq (%0,%1)" : : "r"(base), "r"(bytes));
        }
        int main(void) { at(__builtin_malloc(24), 16); }""")
    assert hottest_by_function(bpfprof, *QUICK, "--", program)["at"] == (
        "struct three", 16, "c", None)
    bpfprof.run("-q", *QUICK, "--", program)
    assert hottest_by_function(bpfprof)["at"][0] is None


FAULTS = """
    #include <stdlib.h>
    struct page { long before, touched; char rest[4080]; } pages[3000];
    __attribute__((noipa)) void fill(void *start) {
        for (int i = 0; i < 3000; i++) ((volatile long *)start)[i * 512 + 1] = 1;
    }
    __attribute__((noipa)) void typed(volatile struct page *page) {
        for (int i = 0; i < 3000; i++) { page[i].touched = 1; page[i].before = 1; }
    }
    int main(void) { fill(pages); typed(aligned_alloc(4096, sizeof(pages))); }
"""


def test_precise_event_is_not_moved_back(bpfprof):
    program = bpfprof.build("faults", FAULTS)
    found = hottest_by_function(bpfprof, "-e", "page-faults", "-c", 1, "--", program)
    assert found["typed"] == ("struct page", 8, "touched", None)


def test_perf_data_with_sampled_addresses(bpfprof):
    program = bpfprof.build("faults", FAULTS)
    path = perf_tool.record(bpfprof, program, events=["page-faults/period=1/"], options=["-d"])
    assert hottest_by_function(bpfprof, "-i", path)["fill"] == (
        "struct page", 8, "touched", "pages")


def test_missing_debug_information_is_named_and_can_be_added_later(bpfprof):
    program = bpfprof.build("shapes")
    whole = program.read_bytes()
    bpfprof.execute("strip", "--strip-debug", program)
    report = bpfprof.json("--types", *QUICK, "--", program, 0.01)
    assert report["resolved_samples"] < report["memory_samples"] / 10
    assert any(note.startswith("shapes") and "-g" in note for note in report["notes"])
    program.write_bytes(whole)
    assert hottest_by_function(bpfprof)["nested"] == SHAPES["nested"]


def test_package_is_named(bpfprof):
    report = bpfprof.json("--types", *QUICK, "--", "sh", "-c", "head -c 100M /dev/zero | b2sum")
    assert any("coreutils-dbgsym" in note for note in report["notes"])


def test_assembly_with_lines_is_not_said_to_lack_debug_information(bpfprof):
    bpfprof.execute("sh", "-c", """gcc -g -nostdlib -x assembler -o counter - <<'END'
        .file 1 "counter.s"
        .globl _start
        .type _start, @function
        _start: .loc 1 1
        mov $20000000, %ecx
        1: lock incq (%rsp)
        loop 1b
        mov $60, %eax
        xor %edi, %edi
        syscall
        .size _start, . - _start\nEND""")
    report = bpfprof.json("--types", *QUICK, "--", "./counter")
    assert report["unresolved"][0]["reason"] == "no_debug_info"
    assert not any("debug information" in note for note in report["notes"])


def test_rebuilt_binary_is_not_trusted(bpfprof):
    program = bpfprof.build("shapes")
    bpfprof.run("-q", *QUICK, "--", program, 0.01)
    bpfprof.build("shapes", flags=["-O1"])
    report = bpfprof.json("--types")
    assert report["resolved_samples"] < report["samples"] / 10
    assert "has changed" in json.dumps(report["notes"])


def test_kernel_samples_resolve_from_btf(bpfprof):
    program = bpfprof.build("calls", """
        #include <sys/stat.h>
        #include <time.h>
        #include <unistd.h>
        int main(void) {
            struct stat status;
            while (clock() < CLOCKS_PER_SEC / 2)
                for (int i = 0; i < 1000; i++) { getppid(); stat("/usr/bin", &status); }
        }""")
    report = bpfprof.json("--types", "-F", 4000, "-e", "cpu-clock:k", "--", program)
    assert report["resolved_samples"] > report["memory_samples"] / 4
    assert any(row["type"] == "struct task_struct" and row["field"] for row in report["rows"])


def test_clearing_fresh_pages_is_named(bpfprof):
    program = bpfprof.build("fresh", """
        #include <sys/mman.h>
        #include <time.h>
        int main(void) {
            while (clock() < CLOCKS_PER_SEC / 2) {
                void *memory = mmap(0, 1 << 24, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
                madvise(memory, 1 << 24, MADV_HUGEPAGE);
                madvise(memory, 1 << 24, MADV_POPULATE_WRITE);
                munmap(memory, 1 << 24);
            }
        }""")
    report = bpfprof.json("--types", "-F", 4000, "-e", "cpu-clock:k", "--", program)
    [pages] = [row for row in report["rows"] if row["type"] == "[whole page]"]
    assert pages["stores"] == pages["samples"] > report["memory_samples"] / 20
    [line] = [row for row in bpfprof.json("--sort", "cacheline")["rows"]
              if row["type"] == "[whole page]"]
    assert line["cacheline"] is None
