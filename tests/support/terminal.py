"""A terminal for tests: one pane of a tmux server that the test starts on a private socket."""

import os
import re
import shlex
from pathlib import Path

from harness import BPFPROF, wait_until

# dash gives the job the terminal, as a user's shell does, but never repairs the terminal's modes.
SCRIPT = """\
set -m; trap : INT QUIT; ulimit -c 0
stty -g >modes-before; echo 'before the run'
sh -c {job}
status=$?
while [ $status = 148 ]; do
    stty -g >modes-after; echo suspended; read line; fg >/dev/null; status=$?
done
stty -g >modes-after; echo "exit status $status"; read line
"""


class Terminal:
    """Runs `bpfprof ARGS`, where ARGS is shell text, in a harness.Sandbox's folder."""

    def __init__(self, sandbox, args, size=(100, 30), **settings):
        self.sandbox = sandbox
        self.socket = sandbox.dir / "tmux.socket"
        settings = {"LC_ALL": "C.UTF-8", "TERM": "tmux-256color"} | settings
        words = ["env", *(f"{name}={value}" for name, value in settings.items()), str(BPFPROF)]
        job = f"echo $$ >pid; exec {shlex.join(words)} {args}"
        (sandbox.dir / "pane.sh").write_text(SCRIPT.format(job=shlex.quote(job)))
        self.socket.unlink(missing_ok=True)
        self.server = sandbox.spawn("tmux", "-S", self.socket, "-f", os.devnull, "-u", "-D",
                                    env={"LC_ALL": "C.UTF-8"})
        wait_until(lambda: self.tmux("set", "-g", "history-limit", 50000, status=None) is not None,
                   "tmux to start")
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "dash", "pane.sh")

    def tmux(self, *args, status=0):
        """Its output, or None if it failed."""
        result = self.sandbox.execute("tmux", "-S", self.socket, "-N", "-u", *args, status=status)
        return None if result.returncode else result.stdout

    @property
    def pid(self):
        return int((self.sandbox.dir / "pid").read_text())

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def wait_for(self, pattern, without=None):
        """Waits until the screen matches one regular expression and not another."""
        shown = ""

        def look():
            nonlocal shown
            shown = self.screen()
            match = re.search(pattern, shown, re.MULTILINE)
            assert match or "exit status" not in shown, "bpfprof has ended"
            return not (without and re.search(without, shown, re.MULTILINE)) and match

        try:
            return wait_until(look, pattern)
        except AssertionError as error:
            raise AssertionError(f"{error}, with no {pattern!r} on this screen:\n{shown}") from None

    def press(self, *keys):
        """Keys by tmux's names for them. Any other word is typed."""
        self.tmux("send-keys", "--", *keys)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def assert_restored(self):
        flags = "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}"
        assert self.tmux("display-message", "-p", flags).split() == ["0", "1", "0"]
        before, after = (Path(self.sandbox.dir, f"modes-{when}") for when in ("before", "after"))
        assert after.read_text() == before.read_text()

    def finish(self, *keys):
        """Waits for bpfprof to end, checks that it left the terminal well, and gives its status."""
        if keys:
            self.press(*keys)
        status = int(self.wait_for(r"exit status (\d+)")[1])
        self.assert_restored()
        return status
