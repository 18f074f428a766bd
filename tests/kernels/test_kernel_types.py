"""Each kernel lays out its per-CPU variables differently."""

import json

import pytest
from guest import SERIES, boot


@pytest.mark.parametrize("series", SERIES)
def test_types_come_from_prototypes_and_per_cpu_variables(series):
    with boot(series) as guest:
        report = json.loads(guest.run("bpfprof --types -e cpu-clock:k -F 4000 --format json -- "
                                      "dd if=/dev/zero of=/dev/null bs=1 count=200000").stdout)
    assert report["resolved_samples"] > report["memory_samples"] / 4
    assert {"struct file", "struct task_struct"} <= {row["type"] for row in report["rows"]}
    assert {"current_task", "pcpu_hot"} & {row["variable"] for row in report["rows"]}
