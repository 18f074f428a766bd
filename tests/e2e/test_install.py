"""Installing, packaging, the manual page, shell completion and the package check."""

import os
import pty
import re
import shutil

import pytest
from harness import BPFPROF, ROOT, parse_folded, percent_with, read_line


@pytest.fixture(scope="module")
def options(shared_bpfprof):
    """Every option that --help lists."""
    found = re.findall(r"^  (?:(-\w), |    )(--[a-z-]+)", shared_bpfprof.run("--help").stdout, re.M)
    assert len(found) > 40
    return {name for pair in found for name in pair if name}


def options_in(text):
    return set(re.findall(r"(?<![\w-])--?[A-Za-z][a-z-]*", text))


def make(bpfprof, *args, **options):
    """Runs make in the checkout, on the program as it is."""
    return bpfprof.execute("make", "-s", "-C", ROOT, "--old-file=build/bpfprof", *args,
                           **({"env": {"MAKEFLAGS": ""}} | options))


def check_profiles(bpfprof, program):
    result = bpfprof.execute(program, "--format", "folded", "--", bpfprof.build("split"), 0.2)
    assert percent_with(parse_folded(result.stdout), "main;sixty;leaf") > 30


def test_installed_program_profiles_outside_the_checkout(bpfprof):
    stage = bpfprof.dir / "a stage"
    make(bpfprof, "install", f"DESTDIR={stage}", "PREFIX=/opt/p")
    assert sorted(str(path.relative_to(stage)) for path in stage.rglob("*") if path.is_file()) == [
        "opt/p/bin/bpfprof", "opt/p/share/bash-completion/completions/bpfprof",
        "opt/p/share/man/man1/bpfprof.1", "opt/p/share/zsh/site-functions/_bpfprof"]
    check_profiles(bpfprof, stage / "opt/p/bin/bpfprof")

    make(bpfprof, "uninstall", f"DESTDIR={stage}", "PREFIX=/opt/p")
    assert not any(path.is_file() for path in stage.rglob("*"))


def test_debian_package_names_its_libraries_and_profiles(bpfprof):
    make(bpfprof, "deb", f"DEB_DIR={bpfprof.dir}")
    (package,) = bpfprof.dir.glob("bpfprof_*.deb")
    assert "libbpf1" in bpfprof.execute("dpkg-deb", "--field", package, "Depends").stdout
    bpfprof.execute("dpkg-deb", "--extract", package, "root")
    assert (bpfprof.dir / "root/usr/share/man/man1/bpfprof.1.gz").exists()
    check_profiles(bpfprof, bpfprof.dir / "root/usr/bin/bpfprof")


def test_plain_make_names_missing_packages_and_installs_nothing(bpfprof):
    for part in ("tools", "user", "bpf"):
        shutil.copytree(ROOT / part, bpfprof.dir / part)
    shutil.copy(ROOT / "Makefile", bpfprof.dir)
    (bpfprof.dir / "tools/packages.txt").write_text("[build]\nmake absent-b\nabsent-a\n\n[x]\ny\n")
    result = bpfprof.execute("make", status=2, env={"MAKEFLAGS": ""})
    assert "apt-get install --no-install-recommends absent-a absent-b\n" in result.stdout
    assert not (bpfprof.dir / "build").exists()


def test_manual_page_covers_every_option(bpfprof, options):
    page = bpfprof.execute("man", "--warnings", "-E", "ascii", "-l", ROOT / "docs/bpfprof.1")
    assert page.stderr == ""
    assert options - options_in(page.stdout) == set()


def bash_completions(bpfprof, *words):
    script = '. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _bpfprof "$1"; echo ${COMPREPLY[@]}'
    return set(bpfprof.execute("bash", "-c", script, ROOT / "tools/completion/bpfprof.bash",
                               BPFPROF, *words).stdout.split())


def test_bash_completes_every_long_option(bpfprof, options):
    assert bash_completions(bpfprof, "--") == {name for name in options if name.startswith("--")}


@pytest.mark.parametrize("words, expected", [
    (["--format", "fo"], "folded"),
    (["--format", "=", "j"], "json"),
    (["--sort", "comm,fu"], "comm,function"),
    (["-p", str(os.getpid())], str(os.getpid())),
    (["-q", "--", "slee"], "sleep"),
])
def test_bash_completes_values(bpfprof, words, expected):
    assert expected in bash_completions(bpfprof, *words)


def test_zsh_covers_every_option(options):
    assert options - options_in((ROOT / "tools/completion/bpfprof.zsh").read_text()) == set()


@pytest.mark.parametrize("typed, completed", [
    ("--hier", "--hierarchy"),
    ("--sort comm,fu", "--sort comm,function"),
    ("-q -- bpfprof --doc", "-q -- bpfprof --doctor"),
])
def test_zsh_completes(bpfprof, typed, completed):
    shutil.copy(ROOT / "tools/completion/bpfprof.zsh", bpfprof.dir / "_bpfprof")
    keyboard, terminal = pty.openpty()
    bpfprof.cleanup.callback(os.close, keyboard)
    shell = bpfprof.spawn("zsh", "-f", "-i", stdin=terminal, stderr=terminal, env={"TERM": "dumb"})
    os.close(terminal)
    os.write(keyboard, b'fpath+=$PWD; autoload compinit; compinit -u -D; bpfprof() { echo $* }\n'
             + f"bpfprof {typed}\t\n".encode())
    assert read_line(shell.stdout).strip() == completed
