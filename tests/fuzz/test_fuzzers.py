"""Runs each NAME_fuzz.c: for a seeded few seconds, or for FUZZ_SECONDS with a corpus that is kept.

Its first inputs come from seeds(bpfprof) in NAME_seeds.py, if there is one, which yields bytes.
"""

import importlib
import os
import subprocess

import pytest
from harness import ROOT

NAMES = sorted(path.name.removesuffix("_fuzz.c") for path in ROOT.glob("tests/fuzz/*_fuzz.c"))
LONG_SECONDS = os.environ.get("FUZZ_SECONDS")
BUILD = ROOT / "build/fuzz"


def write_seeds(name, folder, bpfprof):
    folder.mkdir(exist_ok=True)
    if (ROOT / f"tests/fuzz/{name}_seeds.py").exists():
        for number, seed in enumerate(importlib.import_module(f"{name}_seeds").seeds(bpfprof)):
            (folder / f"seed-{number}").write_bytes(seed)


@pytest.mark.parametrize("name", NAMES)
def test_fuzzer_finds_nothing(bpfprof, name):
    corpus = BUILD / f"{name}.corpus" if LONG_SECONDS else bpfprof.dir / "corpus"
    write_seeds(name, corpus, bpfprof)
    limits = [f"-max_total_time={LONG_SECONDS or 3}", f"-seed={0 if LONG_SECONDS else 1}",
              "-timeout=20", "-rss_limit_mb=2048", "-close_fd_mask=3"]
    result = subprocess.run([BUILD / f"{name}_fuzz", *limits, f"-artifact_prefix={BUILD}/{name}-",
                             corpus], cwd=ROOT, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr[-8000:]
