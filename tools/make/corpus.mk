# `make test-corpus CORPUS=DIR` checks a folder of perf.data files against its README and perf.

test-corpus: $(BUILD)/bpfprof
	@test -f '$(CORPUS)/README.md' || { echo 'usage: make test-corpus CORPUS=DIR' >&2; exit 2; }
	@CORPUS='$(CORPUS)' $(PYTHON) -B -m pytest tests/corpus

.PHONY: test-corpus
