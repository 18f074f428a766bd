"""-o report.html, in headless Chromium. Its numbers must be those of --format json."""

import base64
import re
import shlex
import zlib

import pytest
from browser import Page
from harness import WORKLOADS
from headless import chromium
from html_page import write_recording
from selenium.webdriver.common.keys import Keys

# Two threads, one after the other, with recursion, an inlined leaf, a struct and a wait.
PROGRAM = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <unistd.h>
#define FRAME __attribute__((noipa))
struct tally { long first; volatile long sum; } tally;
static inline __attribute__((always_inline)) void step(long n)
{
    while (n--) tally.sum = tally.sum * 3 + n; /* the secret */
}
FRAME void work(long n) { step(n); tally.sum++; }
FRAME void big(int depth) { depth ? big(depth - 1) : work(3000000); tally.sum++; }
FRAME void nap(void) { usleep(2000); tally.sum++; }
FRAME void marked(void) __asm__("\"</script><b>x\"");
FRAME void marked(void) { work(1000000); tally.sum++; }
FRAME void *side(void *arg)
{
    pthread_setname_np(pthread_self(), "</script><i>'");
    for (int i = 0; i < 30; i++) marked();
    return arg;
}
int main(void)
{
    pthread_t thread;
    for (int i = 0; i < 40; i++) big(2), work(500000), nap();
    pthread_create(&thread, 0, side, 0);
    return pthread_join(thread, 0);
}
"""
SIDE_THREAD, MARKED = "</script><i>'", "</script><b>x"

FOLDED = """\
app;main;parse;lex 400
app;main;parse 100
app;main;run;lex 100
app;main;run;read_[k] 200
other;worker;lex 150
other;[incomplete];lost 50
"""
HOSTILE = ["</script><script>alert(1)</script>", "<!--<script>", "\"'`&amp\\",
           "<img src=x onerror=alert(1)>", "__proto__", "]]>"]


@pytest.fixture(scope="module")
def driver():
    with chromium() as session:
        yield session


@pytest.fixture(scope="module")
def saved(shared_bpfprof):
    program = shared_bpfprof.build("app", source=PROGRAM)
    shared_bpfprof.run("-q", "-F", 4000, "--off-cpu", "--types", "-o", "app.data", "--", program)
    return shared_bpfprof.dir / "app.data"


@pytest.fixture
def show(bpfprof, driver):
    """Exports a page and opens it. Whatever the test does, the page must stay quiet."""
    pages = []

    def export(*args):
        path = bpfprof.dir / f"report {len(pages)}.html"
        if pages:
            pages[-1].check_quiet()
        bpfprof.run("-q", "-o", path, *args)
        pages.append(Page(driver, path))
        return pages[-1]

    yield export
    pages[-1].check_quiet()


@pytest.fixture
def show_folded(bpfprof, show):
    def export(text):
        (bpfprof.dir / "in.folded").write_text(text)
        return show("-i", "in.folded")

    return export


def assert_shows_percent(text, percent):
    assert (0 < percent < 0.05) if text == "<0.1%" else abs(float(text[:-1]) - percent) < 0.0501


def assert_functions_equal(page, report, key="rows"):
    page.click("Functions")
    shown = page.rows("#functions table")
    assert [row[4:] for row in shown] == \
        [[row["function"], row["object"] or ""] for row in report[key]]
    for cells, row in zip(shown, report[key]):
        assert_shows_percent(cells[0], row["self_percent"])
        assert_shows_percent(cells[2], row["total_percent"])
        if key == "rows":
            assert [cells[1], cells[3]] == [f"{row['self']:,}", f"{row['total']:,}"]
    if key == "rows":
        assert page.text("#selected").split()[0] == f"{report['samples']:,}"


def assert_selection_equal(bpfprof, page, recording):
    """Runs the options that the page gives for what is selected."""
    report = bpfprof.json("-i", recording, *shlex.split(page.text("#options")))
    assert 0 < report["samples"] < bpfprof.json("-i", recording)["samples"]
    assert_functions_equal(page, report)


def test_functions_equal_json_for_everything_a_range_and_a_thread(bpfprof, show, saved):
    page = show("-i", saved)
    whole = bpfprof.json("-i", saved)
    assert_functions_equal(page, whole)

    page.select_range(0.25, 0.6)
    assert re.fullmatch(r"--time [\d.]+-[\d.]+", page.text("#options"))
    assert_selection_equal(bpfprof, page, saved)

    page.click("Clear")
    tid = next(row["tid"] for row in whole["threads"] if row["comm"] == "app")
    page.choose("#thread", f"app {tid}")
    assert page.text("#options") == f"--tid {tid}"
    assert_selection_equal(bpfprof, page, saved)

    page.find("#from").send_keys(Keys.ARROW_UP * 20)
    assert re.fullmatch(rf"--tid {tid} --time 0\.\d+-[\d.]+", page.text("#options"))
    assert_selection_equal(bpfprof, page, saved)

    page.point("#timeline", 0.5, 9).click().perform()
    assert page.text("#options") == f"--tid {tid}"


def test_shares_weigh_by_period_in_a_table_of_several_pages(bpfprof, show):
    write_recording(bpfprof.dir / "perf.data", 150, 20_000, has_fixed_period=False)
    page = show("-i", "perf.data")
    assert_functions_equal(page, bpfprof.json("-i", "perf.data"))
    assert len(page.rows("#functions table")) > 400
    page.select_range(0.9, 0.3)
    page.choose("#thread", page.choices("#thread")[-1])
    assert_selection_equal(bpfprof, page, "perf.data")


def test_a_hundred_thousand_stacks_make_a_small_page(bpfprof, show):
    write_recording(bpfprof.dir / "perf.data", 100_000, 200_000, has_fixed_period=True)
    page = show("-i", "perf.data")
    assert (bpfprof.dir / "report 0.html").stat().st_size < 3_000_000
    page.click("Bottom-up")
    assert page.frame_at(0.5, 0) == ["all", "100.0%, 200,000 samples"]


def test_blocked_time_is_apart_and_equals_json(bpfprof, show, saved):
    page = show("-i", saved)
    running = page.colour_at(0.1, 1)
    page.click("Blocked")
    assert page.texts("#legend > *") == ["waiting", "kernel [k]", "inlined"]
    assert page.colour_at(0.1, 1) != running
    assert page.frame_at(0.1, 1)[-1].split(", ")[1].endswith("s blocked")
    assert_functions_equal(page, bpfprof.json("-i", saved), "off_cpu_rows")


def test_inlined_frames_are_told_apart(show, saved):
    page = show("-i", saved)
    page.click("Bottom-up")
    assert page.frame_at(0.2, 1)[:2] == ["step", "app, inlined"]
    assert page.frame_at(0.2, 2)[:2] == ["work", "app"]
    assert page.colour_at(0.2, 1)[3] < 0.7 * page.colour_at(0.2, 2)[3]


def test_clicks_zoom_and_the_zoom_outlasts_a_filter(show_folded):
    page = show_folded(FOLDED)
    assert not page.find("#timeline").is_displayed()
    assert page.frame_at(0.1, 2) == ["parse", "50.0%, 500 samples, self 10.0%"]
    assert page.frame_at(0.45, 3) == []
    assert page.frame_at(0.6, 3)[0] == "read"
    assert "kernel" in page.frame_at(0.6, 3)[1]
    assert page.colour_at(0.6, 3)[:3] != page.colour_at(0.6, 2)[:3]
    assert page.frame_at(0.98, 1)[0] == "[incomplete]"

    page.point_at_frame(0.6, 2).click().perform()
    assert [page.frame_at(across, 3)[0] for across in (0.02, 0.64, 0.7)] == ["read", "read", "lex"]
    page.choose("#thread", "app")
    assert page.frame_at(0.02, 2) == ["run", "37.5%, 300 samples, self 0.0%"]
    page.click("Reset zoom")
    assert page.frame_at(0.02, 2)[0] == "parse"


def test_bottom_up_starts_from_the_sampled_functions(show_folded):
    page = show_folded(FOLDED)
    page.click("Bottom-up")
    assert page.frame_at(0.1, 1) == ["lex", "65.0%, 650 samples"]
    assert [page.frame_at(across, 2) for across in (0.2, 0.5, 0.6)] == [
        ["parse", "40.0%, 400 samples"], ["worker", "15.0%, 150 samples"],
        ["run", "10.0%, 100 samples"]]


@pytest.mark.parametrize("query, answer", [
    ("LEX", "Matched 65.0%"), ("/^(parse|lex)$/", "Matched 75.0%"), ("all", "Matched 0.0%"),
    ("[incomplete]", "Matched 5.0%"), ("/(/", "Not a regular expression")])
def test_search_counts_a_stack_once(show_folded, query, answer):
    page = show_folded(FOLDED)
    page.press("/", query)
    assert page.text("#matched") == answer


def test_search_marks_frames_filters_rows_and_skips_template_arguments(show_folded):
    page = show_folded("app;main;vector<allocator>::at 60\napp;main;malloc 40\n")
    before = page.colour_at(0.8, 2)
    page.press("/", "alloc")
    assert page.text("#matched") == "Matched 40.0%"
    assert before[:3] != page.colour_at(0.8, 2)[:3]
    page.click("Functions")
    assert [row[4] for row in page.rows("#functions table")] == ["malloc"]
    page.press("/", "<alloc")
    assert page.text("#matched") == "Matched 60.0%"


def test_functions_sort_and_list_callers_and_callees(show_folded):
    page = show_folded(FOLDED + "app;main;run;run;run;lex 1000\n")
    page.click("Functions")
    page.click("Total")
    assert [row[4] for row in page.rows("#functions table")][:3] == ["main", "lex", "run"]
    page.click("Function")
    page.click("Function")
    assert page.rows("#functions table")[0][4] == "worker"
    page.click("run", "td")
    assert page.rows("[aria-label=Callers]") == [["65.0%", "1,300", "main"],
                                                 ["50.0%", "1,000", "run"]]
    assert [row[1:] for row in page.rows("[aria-label=Callees]")] == [
        ["1,100", "lex"], ["1,000", "run"], ["200", "read"]]
    page.click("Find in flame graph")
    assert page.text("#matched") == "Matched 65.0%"


def test_the_keyboard_reaches_frames_rows_tabs_and_themes(show_folded):
    page = show_folded(FOLDED)
    page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert page.text("#frame b") == "run"
    assert page.find("#reset-zoom").is_displayed()
    page.press("f")
    assert page.texts("#calls h2")[0] == "run"
    page.press(Keys.UP)
    assert page.texts("#calls h2")[0] == "main"
    page.press("1", Keys.ESCAPE, "b", Keys.DOWN)
    assert page.text("#frame b") == "lex"

    light = page.colour_at(0.1, 1), page.find("body").value_of_css_property("background-color")
    page.press("t")
    assert page.colour_at(0.1, 1) != light[0]
    assert page.find("body").value_of_css_property("background-color") != light[1]
    page.press("2", Keys.RIGHT)
    assert page.text("[aria-selected=true]") == "Info"
    page.press("?")
    assert page.find("#help").is_displayed()


def test_a_very_deep_stack_can_be_scrolled_to_its_leaf(show_folded):
    page = show_folded("app;" + "again;" * 20_000 + "leaf 7\n")
    page.driver.execute_script("document.getElementById('flame-scroller').scrollTop = 1e9")
    page.point("#frame", 0.5, -30).perform()
    assert page.text("#tooltip b") == "leaf"


def test_filters_that_keep_nothing_give_a_page_that_says_so(show, saved):
    page = show("-i", saved, "--comm", "nobody")
    assert "keep none" in page.text("#headlines")
    for tab in page.texts("#tabs button"):
        page.click(tab)


def test_names_stay_text(show, show_folded, saved):
    page = show("-i", saved)
    page.choose("#thread", next(text for text in page.choices("#thread") if SIDE_THREAD in text))
    page.click("Functions")
    assert MARKED in [row[4] for row in page.rows("#functions table")]

    page = show_folded("".join(f"{name};{name} {100 - i}\n" for i, name in enumerate(HOSTILE))
                       + "app;a\u2028b 1\n")
    assert page.frame_at(0.05, 1)[0] == HOSTILE[0]
    assert page.choices("#thread")[1:-1] == HOSTILE
    page.click("Functions")
    assert [row[4] for row in page.rows("#functions table")] == [*HOSTILE, "a???b"]
    assert page.driver.execute_script("return document.querySelectorAll('script, img').length") == 3


def test_the_policy_stops_any_other_script(show_folded):
    page = show_folded(FOLDED)
    assert "default-src 'none'" in page.find("meta[http-equiv]").get_attribute("content")
    page.driver.execute_script("""const script = document.createElement("script");
        script.append("document.title = 'ran'"); document.body.append(script)""")
    assert page.driver.title != "ran"
    assert page.driver.get_log("browser")


def model_of(path):
    packed = re.search(r'id="model-data">([^<]*)<', path.read_text())[1]
    return zlib.decompress(base64.b64decode(packed)).decode()


def test_code_equals_json_and_has_source_only_when_asked(bpfprof, show, saved):
    show("-i", saved)
    assert "the secret" not in model_of(bpfprof.dir / "report 0.html")

    page = show("-i", saved, "--with-source")
    page.click("Bottom-up")
    page.point_at_frame(0.2, 1).click().perform()
    page.press("c")
    assert "the secret" in page.rows(".listing")[0][-1]
    shown = page.rows(".listing:last-of-type")
    sampled = [row for row in bpfprof.json("-i", saved, "--annotate=work")["rows"]
               if row["kind"] == "instruction" and row["samples"]]
    assert sampled
    for row in sampled:
        cells = next(cells for cells in shown if cells[-2].endswith(row["address"][2:]))
        assert row["instruction"] in cells[-1]
        assert_shows_percent(cells[0], row["percent"])


def test_cold_instructions_unfold(bpfprof, show):
    cold = "".join(f"if (sink == {-i}) sink = {i * i};\n" for i in range(1, 100))
    program = bpfprof.build("long", "volatile long sink = 1;\nint main(void) {\n" + cold +
                            "for (long i = 0; i < 100000000; i++) sink = i;\n}")
    page = show("--object", "long", "--", program)
    page.click("Code")
    folded = page.rows(".listing:last-of-type")
    assert any(row[-1].startswith("▸") for row in folded)
    page.click("Show every instruction")
    assert len(page.rows(".listing:last-of-type")) > len(folded) + 200


def test_branches_and_blocks_equal_json(bpfprof, show):
    page = show("--branch", "--", bpfprof.build("app", source=PROGRAM))
    assert page.texts("#tabs button") == [
        "Flame graph", "Functions", "Code", "Blocks", "Branches", "Info"]

    page.click("Branches")
    assert "branch records" in page.text("[aria-label=Branches]")
    counts = [str(row["count"]) for row in bpfprof.json("--branch")["rows"]]
    assert [row[1] for row in page.rows("[aria-label='Taken branches']")] == counts[:200]

    page.click("Blocks")
    block = bpfprof.json("--blocks")["rows"][0]
    assert {block["function"], block["start"]} <= set(page.rows("[aria-label=Blocks] table")[0])


def test_type_layouts_equal_json(bpfprof, show, saved):
    page = show("-i", saved)
    page.click("Types")
    page.click("struct tally", "div[contains(@class, 'index')]//td")
    field = bpfprof.json("-i", saved, "--types")["rows"][0]
    member = next(row for row in page.rows("[aria-label^='struct tally']") if "sum" in row)
    assert (field["field"], str(field["samples"])) == ("sum", member[1])


def test_a_view_that_is_asked_for_gets_a_tab(show, saved):
    page = show("-i", saved, "--callers", "work")
    page.click("Callers")
    assert "big" in page.text("section[aria-label=Callers]")


def test_a_diff_shows_both_sides_in_one_graph(bpfprof, show):
    (bpfprof.dir / "old").write_text("app;main;grows 2000\napp;main;stays 5000\napp;main;goes 3000")
    (bpfprof.dir / "new").write_text("app;main;grows.isra.0 10000\napp;main;stays 10000")
    page = show("--diff", "old", "new", "--diff-by", "share")
    assert page.frame_at(0.2, 2) == ["stays", "50.00 → 50.00 percent, +0.0%"]
    assert page.frame_at(0.6, 2)[1] == "20.00 → 50.00 percent, +150.0%"
    assert page.frame_at(0.95, 2) == ["goes", "30.00 → 0.00 percent, gone"]
    same, more, less = (page.colour_at(across, 2) for across in (0.2, 0.6, 0.95))
    assert more[0] > more[2] + 100 and less[2] > less[0] + 100 and abs(same[0] - same[2]) < 30

    page.choose("#widths", "Width: new")
    assert page.frame_at(0.95, 2)[0] == "stays"
    page.find("#search").send_keys("goes")
    assert page.text("#matched") == "Matched 30.00 → 0.00 percent, gone"


def test_a_diff_has_the_tables_of_json(bpfprof, show):
    for side in ("before", "after"):
        source = (WORKLOADS / "diff" / side / "app.c").read_text()
        bpfprof.run("-q", "--branch", "-o", f"{side}.data", "--", bpfprof.build("app", source))
    page = show("--diff", "before.data", "after.data")
    report = bpfprof.json("--diff", "before.data", "after.data")
    assert page.texts("#tabs button") == ["Flame graph", "Functions", "Blocks", "Streams"]
    total = report["total"]
    assert page.frame_at(0.5, 0)[1].startswith(f"{total['old']:.2f} → {total['new']:.2f} ms")
    assert "divisor" not in model_of(bpfprof.dir / "report 0.html")

    for tab, key, column in (("Functions", "functions", "verdict"), ("Blocks", "blocks", "status")):
        page.click(tab)
        shown = page.rows(f"section[aria-label={tab}] table")[-len(report[key]):]
        assert len(shown) == len(report[key])
        for cells, row in zip(shown, report[key]):
            assert cells[0] == row[column] and row["function"] in cells
    page.click("Streams")
    assert any("edited" in row[-1] for row in page.rows("section[aria-label=Streams] table"))

    page.click("Functions")
    page.click("Change")
    assert "removed" in page.rows("section[aria-label=Functions] table")[-1]
