"""--tui, driven through tmux."""

import os
import re
import shlex
import signal

import pytest
from harness import wait_until
from terminal import Terminal

STACKS = """\
server;main;serve;parse;scan 400
server;main;serve;parse 100
server;main;serve;reply;write_[k] 200
server;main;idle;rare;rarer;needle 2
worker;main;crunch;scan 250
worker;main;crunch;計算する 48
"""
FIRST_ROW = r"65\.0% +65\.0% +650 +scan"

# Spins in `first`, and from when a file appears in `second`.
PHASES = """\
#include <unistd.h>
static volatile unsigned long sink;
static inline __attribute__((always_inline)) void stir(unsigned long i)
{
\tsink = sink * 31 + i; /* the hot line */
}
__attribute__((noipa)) void first(void)
{
\tfor (unsigned long i = 0; i < 1000000; i++)
\t\tstir(i);
}
__attribute__((noipa)) void second(void)
{
\tfor (unsigned long i = 0; i < 1000000; i++)
\t\tsink += i;
}
int main(void)
{
\twhile (access("go", F_OK))
\t\tfirst();
\tfor (;;)
\t\tsecond();
}
"""


def browse(bpfprof, args="", **options):
    (bpfprof.dir / "stacks.folded").write_text(STACKS)
    return Terminal(bpfprof, f"--tui -i stacks.folded {args}", **options)


@pytest.fixture
def tui(bpfprof):
    terminal = browse(bpfprof)
    terminal.wait_for(FIRST_ROW)
    return terminal


def record(bpfprof, args="", **options):
    bpfprof.build("phases", PHASES)
    terminal = Terminal(bpfprof, f"--tui {args} -- ./phases", **options)
    terminal.wait_for("LIVE")
    return terminal


def run_script(bpfprof, script, redirections=""):
    return Terminal(bpfprof, f"--tui -- sh -c {shlex.quote(script)} {redirections}")


def wait_for_the_command(terminal):
    terminal.wait_for(r"\d samples? of", without="LIVE")


def sample_count(terminal):
    return int(terminal.wait_for(r"([\d,]+) samples? of")[1].replace(",", ""))


def test_functions_have_the_numbers_of_the_json_report(bpfprof, tui):
    for row in bpfprof.json("-i", "stacks.folded")["rows"]:
        tui.wait_for(rf"{row['self_percent']:.1f}% +{row['total_percent']:.1f}% +{row['self']} "
                     rf"+{row['function']}\b")
    tui.press("v")
    tui.wait_for(r"Function.*\n.* 100\.0% +0 +main.*\n.* 70\.0% +0 +serve")
    assert tui.finish("q") == 0


def test_enter_drills_down_and_escape_comes_back(tui):
    tui.press("Enter")
    tui.wait_for(r"Called by\n.*\n.*40\.0% +400 +parse.*\n.*25\.0% +250 +crunch")
    tui.press("Down", "Enter")
    tui.wait_for(r"Called by\n.*\n.*50\.0% +500 +serve.*\n\n *Calls\n.*\n.*40\.0% +400 +scan")
    tui.press("v")
    tui.wait_for(r"parse.*\n.*└ serve.*\n.*└ main")
    tui.press("Escape")
    tui.wait_for(r"250 +crunch")
    tui.press("Escape")
    tui.wait_for(FIRST_ROW)


def test_the_tree_opens_and_closes(tui):
    tui.press("2")
    tui.wait_for(r"0\.2% +> +└ idle", without="rare")
    tui.press("End", "Right")
    tui.wait_for("└ rare", without="needle")
    tui.press("*")
    tui.wait_for("└ needle")
    tui.press("Home", "Enter")
    tui.wait_for(r"100\.0% +> +main", without="serve")
    tui.press("/", "RARER", "Enter")
    tui.wait_for(r"└ rarer[\s\S]*^rarer")


def test_the_flame_graph_is_to_scale_and_zooms(tui):
    tui.press("3")
    tui.wait_for(r"^▏serve {64}▏crunch", without="needle")
    tui.press("Down", "Down", "Right")
    tui.wait_for(r"^29\.8% total +0\.0% self +crunch")
    tui.press("Enter")
    tui.wait_for(r"^▏scan {79}▏計算する", without="serve")
    tui.press("Escape")
    tui.wait_for("▏serve")
    tui.press("/", "needle", "Enter")
    tui.wait_for(r"^▏needle[\s\S]*^0\.2% total")
    tui.press("v")
    tui.wait_for(r"^▏all\n▏scan {60}▏write")


def test_search_moves_as_it_is_typed(tui):
    tui.press("/", "rar")
    tui.wait_for(r"^rare\b.*\n/rar")
    tui.press("Enter", "n")
    tui.wait_for("^rarer")
    tui.press("/", "計算")
    tui.wait_for("^計算する")
    tui.press("q")
    tui.wait_for("/計算q.*No match")


def test_filters_by_thread_and_by_function(tui):
    tui.press("t", "v")
    tui.wait_for(r"70\.2% +702 +server")
    tui.press("Down", "Enter")
    tui.wait_for(r"command worker[\s\S]*83\.9% +250 +scan", without="parse")
    tui.press("u", "/", "reply", "Enter", "f")
    tui.wait_for(r"focus reply[\s\S]*100\.0% +200 +write", without="scan")
    tui.press("u")
    tui.wait_for(FIRST_ROW)


@pytest.mark.parametrize("args, shown", [
    ("--tree", "├ serve"),
    ("--callers scan", "Called by"),
    ("--sort comm,function", r"40\.0% +400 +server +scan"),
    ("--comm worker", r"83\.9% +250 +scan"),
    ("--annotate", "folded"),
])
def test_the_command_line_chooses_the_first_page(bpfprof, args, shown):
    browse(bpfprof, args).wait_for(rf"\[[\s\S]*{shown}")


def test_help(tui):
    tui.press("?")
    tui.wait_for("Keys +Action[\\s\\S]*Search")
    tui.press("?")
    tui.wait_for(FIRST_ROW)


def test_resizing_down_to_nothing_and_back(bpfprof):
    tui = browse(bpfprof, COLUMNS=100, LINES=30)
    tui.wait_for(FIRST_ROW)
    tui.press("3")
    tui.resize(50, 8)
    tui.wait_for(r"^▏serve {29}▏crunch[\s\S]*q quit")
    tui.resize(4, 2)
    tui.wait_for(r"\A▏all\n▏ma…\n\Z")
    tui.resize(1, 1)
    tui.press(*"2456789?1")
    tui.resize(120, 40)
    tui.wait_for(FIRST_ROW)


def test_wide_characters_keep_to_their_columns_in_any_locale(bpfprof):
    tui = browse(bpfprof, LC_ALL="C")
    tui.wait_for(r"48 +\?{8}")
    tui.press("3", "Down", "Down", "Right", "Enter")
    tui.wait_for(r"^\|scan {79}\|\?{8}")
    assert tui.screen().isascii()


@pytest.mark.parametrize("settings, has_colour", [({}, True), ({"NO_COLOR": 1}, False)])
def test_colour(bpfprof, settings, has_colour):
    tui = browse(bpfprof, **settings)
    tui.wait_for(FIRST_ROW)
    tui.press("3")
    tui.wait_for("▏serve")
    assert bool(re.search(r"\x1b\[(\d+;)*[34][0-8][;m]", tui.screen("-e"))) == has_colour


def test_a_profile_can_come_from_standard_input(bpfprof):
    (bpfprof.dir / "stacks.folded").write_text(STACKS)
    tui = Terminal(bpfprof, "--tui -i - -o out.json <stacks.folded >out.txt")
    tui.wait_for(FIRST_ROW)
    assert tui.finish("q") == 0
    assert (bpfprof.dir / "out.txt").read_text() == ""
    assert '"scan"' in (bpfprof.dir / "out.json").read_text()


def test_without_a_terminal_nothing_is_run(bpfprof):
    assert "needs a terminal" in bpfprof.run("--tui", "-i", "absent", status=1).stderr
    assert "needs a terminal" in bpfprof.run("--tui", "--", "touch", "ran", status=125).stderr
    assert not (bpfprof.dir / "ran").exists()


@pytest.mark.parametrize("args, settings, status, message", [
    ("-- touch ran", {"TERM": "dumb"}, 125, "cannot draw on a terminal of type 'dumb'"),
    ("-- touch ran", {"TERM": "unheard-of"}, 125, "set TERM"),
    ("-- ./absent", {}, 127, "cannot run ./absent"),
    ("-e nonsense -- touch ran", {}, 125, "nonsense"),
])
def test_errors_stay_on_the_screen(bpfprof, args, settings, status, message):
    tui = Terminal(bpfprof, f"--tui {args}", **settings)
    assert tui.finish() == status
    assert message in tui.screen()
    assert not (bpfprof.dir / "ran").exists()


@pytest.mark.parametrize("number, status", [
    (signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGHUP, 0),
    (signal.SIGQUIT, 131), (signal.SIGABRT, 134), (signal.SIGSEGV, 139),
])
def test_signals_leave_the_terminal_as_it_was(tui, number, status):
    os.kill(tui.pid, number)
    assert tui.finish() == status
    assert "before the run" in tui.screen()


def test_suspend_and_resume(tui):
    tui.press("C-z")
    tui.wait_for("suspended")
    tui.assert_restored()
    tui.press("Enter")
    tui.wait_for(FIRST_ROW)
    tui.press("Down", "Enter")
    tui.wait_for(r"200 +reply")
    assert tui.finish("C-c") == 0


def test_live_views_follow_the_last_seconds_and_all_is_saved(bpfprof):
    tui = record(bpfprof)
    tui.wait_for(r"% +\d+ +stir")
    tui.press("w", "w")
    (bpfprof.dir / "go").touch()
    tui.wait_for(r"LIVE 2 s[\s\S]*\d +second", without="stir")
    tui.press("s")
    tui.wait_for(r"\d +stir", without="LIVE")
    total = sample_count(tui)
    assert tui.finish("q") == 128 + signal.SIGTERM
    assert bpfprof.json()["samples"] == total


def test_pause_holds_the_display_but_not_the_recording(bpfprof):
    tui = record(bpfprof)
    tui.wait_for("stir")
    tui.press("p")
    tui.wait_for("PAUSED")
    shown = sample_count(tui)
    partial = next(bpfprof.dir.glob("*.partial"))
    for _ in range(3):
        size = partial.stat().st_size
        wait_until(lambda: partial.stat().st_size > size, "the recording to grow")
    tui.press("2")
    tui.wait_for("[├└] first")
    assert sample_count(tui) == shown
    tui.press("p")
    wait_until(lambda: sample_count(tui) > shown, "the display to go on")
    assert tui.finish("C-c") == 128 + signal.SIGINT
    assert bpfprof.json()["samples"] > shown


def test_code_branches_and_types_while_live(bpfprof):
    tui = record(bpfprof, "--branch")
    tui.wait_for(r"Taken branches\n.*\n.*cond .* first")
    tui.press("Enter")
    tui.wait_for(r"the hot line[\s\S]*Enter follow")
    tui.wait_for(r"\d% +[0-9a-f]+ +jne [0-9a-f]+")
    tui.press("6")
    tui.wait_for(r"global +unsigned long")
    tui.press("Enter")
    tui.wait_for("LIVE[\\s\\S]*unsigned long: 8 bytes")
    tui.finish("q")


def test_code_follows_a_call_and_comes_back(bpfprof):
    bpfprof.run("-q", "--", bpfprof.build("split"), 0.3)
    tui = Terminal(bpfprof, "--tui --annotate=sixty")
    tui.wait_for("call leaf")
    tui.press("/", "call l", "Enter", "Enter")
    tui.wait_for(r"\[code\] +leaf[\s\S]*x = x \* 6364")
    tui.press("Escape")
    tui.wait_for(r"\[code\] +sixty")


def test_a_cut_table_shows_more_on_request(bpfprof):
    tui = browse(bpfprof, "--top 2")
    tui.wait_for(r"… \d+ more", without="parse")
    tui.press("End", "Enter")
    tui.wait_for("parse")


def test_blocked_time_is_another_event(bpfprof):
    bpfprof.run("-q", "--off-cpu", "--", "sh", "-c", f"sleep 0.2; {bpfprof.build('split')} 0.1")
    tui = Terminal(bpfprof, "--tui")
    tui.wait_for(r"samples of (?!off-cpu)")
    tui.press("e", "3", "/", "nanosleep", "Enter")
    tui.wait_for(r"of off-cpu[\s\S]*% total .*nanosleep")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_the_recording_and_quits(bpfprof, number):
    tui = record(bpfprof)
    tui.wait_for("stir")
    os.kill(tui.pid, number)
    assert tui.finish() == 128 + number
    assert f"saved {bpfprof.json()['samples']} samples" in tui.screen()


def test_closing_the_terminal_saves_the_recording(bpfprof):
    tui = record(bpfprof)
    tui.wait_for("stir")
    tui.tmux("kill-server")
    wait_until((bpfprof.dir / "bpfprof.data").exists, "the recording to be saved")
    assert bpfprof.json()["samples"] > 0


def test_attaching_and_choosing_a_thread(bpfprof):
    target = bpfprof.spawn(bpfprof.build("phases", PHASES))
    tui = Terminal(bpfprof, f"--tui -p {target.pid}")
    tui.wait_for("stir")
    tui.press("t", "Enter")
    tui.wait_for(rf"thread {target.pid}[\s\S]*stir")
    assert tui.finish("q") == 0
    assert target.poll() is None


def test_a_commands_output_is_held_back_and_then_printed_whole(bpfprof):
    tui = run_script(bpfprof, r"""test -t 1 && seq 10000; echo oops >/dev/stderr
                                  printf '\033[31mred\033[0m\n'; exit 7""")
    wait_for_the_command(tui)
    tui.press("9")
    tui.wait_for(r"^10000\noops\nred\nbpfprof: ")
    assert tui.finish("q") == 7
    lines = tui.screen("-S", "-").splitlines()
    assert lines[:10003] == ["before the run", *map(str, range(1, 10001)), "oops", "red"]


def test_a_command_cannot_take_the_keys_or_the_screen(bpfprof):
    tui = run_script(bpfprof, "read line || echo no input; echo scribble >/dev/tty || echo no tty")
    wait_for_the_command(tui)
    tui.press("9")
    tui.wait_for(r"^no input\n.*\nno tty", without="^scribble")
    assert tui.finish("q") == 0


def test_a_commands_redirections_are_left_alone(bpfprof):
    (bpfprof.dir / "in").write_text("through\n")
    tui = run_script(bpfprof, "cat", "<in >out")
    wait_for_the_command(tui)
    assert tui.finish("q") == 0
    assert (bpfprof.dir / "out").read_text() == "through\n"


def test_output_outlasts_a_crash(bpfprof):
    os.mkfifo(bpfprof.dir / "gate")
    tui = run_script(bpfprof, "echo early; cat gate")
    tui.wait_for("LIVE[\\s\\S]*^early")
    os.kill(tui.pid, signal.SIGSEGV)
    assert tui.finish() == 139
    (bpfprof.dir / "gate").write_text("late\n")
    wait_until(lambda: {"early", "late"} <= set(tui.screen().split()), "the output")


def test_diff(bpfprof):
    (bpfprof.dir / "old.folded").write_text(STACKS)
    (bpfprof.dir / "new.folded").write_text(STACKS.replace("scan 400", "scan 4000"))
    first = bpfprof.json("--diff", "old.folded", "new.folded")["functions"][0]
    tui = Terminal(bpfprof, "--tui --diff old.folded new.folded")
    tui.wait_for(rf"{first['verdict']} .* {first['function']}")
    tui.press("1")
    tui.wait_for(r"NEW[\s\S]* 4250 +scan")
    tui.press("x")
    tui.wait_for(rf"OLD[\s\S]*{FIRST_ROW}")
    assert tui.finish("q") == 0


def test_a_live_recording_is_then_compared_with_the_one_before(bpfprof):
    bpfprof.run("-q", "--", bpfprof.build("split"), 0.2)
    tui = record(bpfprof, "--diff")
    tui.wait_for("stir")
    tui.press("s")
    tui.wait_for(r"0:Diff[\s\S]*gone .* leaf")
    tui.finish("q")
