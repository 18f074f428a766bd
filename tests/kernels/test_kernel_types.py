"""Each kernel lays out its per-CPU variables differently.

An emulated CPU takes interrupts only between blocks, never after an access, so nothing is sampled.
"""

import pytest
from guest import SERIES, boot
from harness import ROOT


@pytest.mark.parametrize("series", SERIES)
def test_types_come_from_prototypes_and_per_cpu_variables(series):
    with boot(series, [ROOT / "build/unit/kernel_types_test"]) as guest:
        assert "[       OK ]" in guest.run("kernel_types_test").stdout
