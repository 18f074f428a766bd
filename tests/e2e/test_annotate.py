"""--annotate and --blocks on real programs, before and after their files change."""

import pytest

from harness import NOBODY

SOURCE = """\
#include <time.h>
static volatile unsigned long sink;
static inline __attribute__((always_inline)) void stir(unsigned long i)
{
\tsink = sink * 31 + i; /* the hot line */
}

__attribute__((noipa)) void churn(void)
{
\tfor (unsigned long i = 0; i < 1000000; i++)
\t\tstir(i);
}
int main(void)
{
\twhile (clock() < CLOCKS_PER_SEC / 4)
\t\tchurn();
}
"""
HOT_LINE = "sink = sink * 31 + i; /* the hot line */"


@pytest.fixture
def source(bpfprof):
    """Builds and records the program in the test's folder, and gives its source file."""
    path = bpfprof.dir / "my app.c"
    path.write_text(SOURCE)
    bpfprof.execute("gcc", "-O2", "-g", path, "-o", "app")
    bpfprof.run("-q", "--", "./app")
    return path


def rows_of(report, kind):
    return [row for row in report["rows"] if row["kind"] == kind]


def source_lines(report):
    return [(row["file"], row["line"], row["source"]) for row in rows_of(report, "source")]


def test_the_hottest_function_comes_first_with_its_source(bpfprof, source):
    report = bpfprof.json("--annotate", "--with-source")
    assert rows_of(report, "function")[0]["function"] == "churn"
    assert rows_of(report, "line")[0]["line"] in (5, 10)
    assert (str(source), 5, HOT_LINE) in source_lines(report)
    own = [row for row in rows_of(report, "instruction") if row["function"] == "churn"]
    assert sum(row["percent"] for row in own) == pytest.approx(100, abs=0.1)
    assert any(row["is_jump_target"] for row in own)

    text = bpfprof.run("--annotate").stdout
    assert HOT_LINE in text
    assert max(map(len, text.splitlines())) <= 80


def test_exports_hold_no_source_unless_asked(bpfprof, source):
    bpfprof.run("--annotate", "-o", "out.json", "-o", "out.txt")
    for name in ("out.json", "out.txt"):
        text = (bpfprof.dir / name).read_text()
        assert "churn" in text and "the hot line" not in text


def test_code_outlives_the_binary_and_edits_are_not_passed_off(bpfprof, source):
    (bpfprof.dir / "app").unlink()
    source.write_text(SOURCE.replace("* 31", "* 37"))
    text = bpfprof.run("--annotate=churn").stdout
    assert "jne" in text and "(changed since the recording)" in text
    assert "* 37" not in text
    assert "for (unsigned long i" in text


def test_a_line_that_only_moved_is_still_shown(bpfprof, source):
    source.write_bytes(("int added;\n" + SOURCE).replace("\n", "\r\n").encode())
    assert (str(source), 5, HOT_LINE) in source_lines(bpfprof.json("--annotate", "--with-source"))


def test_inlined_functions_and_callers_can_be_named(bpfprof, source):
    assert "stir, inlined into churn" in bpfprof.run("--annotate=stir").stdout
    assert "call churn" in bpfprof.run("--annotate=main").stdout
    assert "nowhere" in bpfprof.run("--annotate=nowhere", status=1).stderr


def test_the_hottest_block_names_its_lines(bpfprof, source):
    block = bpfprof.json("--blocks")["rows"][0]
    assert (block["function"], block["file"]) == ("churn", str(source))
    assert (block["first_line"], block["last_line"]) == (10, 11)


def test_the_kernels_code_is_saved_without_its_addresses(bpfprof):
    bpfprof.run("-q", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=500000")
    if bpfprof.json()["method"] != "bpf":
        pytest.skip("the kernel's code is read through BPF")
    (bpfprof.dir / "bpfprof.data").chmod(0o644)
    report = bpfprof.json("--annotate", "--object", "[kernel.kallsyms]", "--top", 1, user=NOBODY)
    listed = rows_of(report, "instruction")
    assert all(row["instruction"] for row in listed)
    assert sum(row["samples"] for row in listed) == rows_of(report, "function")[0]["samples"]
    assert all(int(row["target"], 16) < 1 << 28 for row in listed if row["target"])


def test_more_functions_do_not_bring_their_cold_code(bpfprof):
    cold = SOURCE.replace("\t\tstir(i);", "\t\tstir(i);" + "sink += 7;" * 100)
    bpfprof.run("-q", "--", bpfprof.build("cold", source=cold))
    assert " more\n" in bpfprof.run("--annotate", "--top", 5, "--focus", "churn").stdout
    assert " more\n" not in bpfprof.run("--annotate", "--percent-limit", 0).stdout


def test_folded_text_is_refused(bpfprof):
    for view in ("--annotate", "--blocks", "--branch"):
        result = bpfprof.run(view, "-i", "-", input="app;main 3\n", status=1)
        assert "needs addresses" in result.stderr
