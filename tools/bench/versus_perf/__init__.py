"""`make bench`: bpfprof beside perf, in one run."""
