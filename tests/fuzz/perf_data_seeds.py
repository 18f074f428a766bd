"""Small recordings in each of perf's forms."""

import perf_tool


def seeds(bpfprof):
    for options in ([], ["-g", "-z"], ["--call-graph", "dwarf,256", "-d", "-W"]):
        for pipe in (False, True):
            yield perf_tool.record(bpfprof, "true", options=["-F", "9999", *options],
                                   pipe=pipe).read_bytes()
    yield perf_tool.record(bpfprof, "true", events=["{page-faults,task-clock}:S"]).read_bytes()
