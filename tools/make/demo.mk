# `make demo` installs what is missing, builds, and profiles a program whose answer is known.

demo:
	@tools/packages install build
	@+$(SUBMAKE) -s $(BUILD)/bpfprof $(BUILD)/demo/split
	@echo 'Profiling tests/workloads/split.c: three callers share one leaf, 60:30:10.'
	cd $(BUILD)/demo && $(AS_ROOT) ../bpfprof -- ./split 2

$(BUILD)/demo/split: tests/workloads/split.c
	@mkdir -p $(@D)
	$(CC) -O2 -g $< -o $@

.PHONY: demo
