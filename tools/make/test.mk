# pytest runs every kind of test, and ends with the line "N passed, N failed".

# Debian's Python, which sees Debian's pytest whatever comes first on PATH.
PYTHON ?= /usr/bin/python3

# BPF needs root. The tests drop sudo's variables, and test what sudo changes by themselves.
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
PYTEST  = $(AS_ROOT) env PATH="$$PATH:/usr/sbin" CI='$(CI)' FUZZ_SECONDS='$(SECONDS)' \
	  $(PYTHON) -B -m pytest

TESTS ?= tests/unit tests/e2e tests/cases tests/fuzz

test:
	@tools/packages install build test
	@+$(SUBMAKE) -s test-programs
	@$(PYTEST) $(TESTS)

test-kernels:
	@tools/packages install build kernels
	@+$(SUBMAKE) -s $(BUILD)/bpfprof $(BUILD)/unit/kernel_types_test
	@$(PYTEST) tests/kernels

fuzz:
	@tools/packages install build test
	@+$(SUBMAKE) -s $(BUILD)/bpfprof fuzzers
	@$(PYTEST) tests/fuzz

# The lists come from rules that are read after this file.
.SECONDEXPANSION:
test-programs: $(BUILD)/bpfprof $$(UNIT_TESTS) fuzzers

# Fuzzers link the product's code, built a third time to report its coverage.
FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/fuzz/%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZED   = $(patsubst %.c,$(BUILD)/fuzzed/%.o,$(filter-out user/cli/%,$(SOURCES)))

fuzzers: $(FUZZERS)

$(BUILD)/fuzzed/%.o: %.c | $$(GENERATED)
	@mkdir -p $(@D)
	$(CLANG) $(COMPILE) -Wno-missing-prototypes $(SANITIZE) -fsanitize=fuzzer-no-link \
		-MMD -MP -c $< -o $@

$(BUILD)/fuzzed/libbpfprof.a: $$(FUZZED)
	$(RM) $@ && $(AR) rcsT $@ $^

$(BUILD)/fuzzed/libsupport.a: $(patsubst %.c,$(BUILD)/fuzzed/%.o,$(wildcard tests/support/*.c))
	$(RM) $@ && $(AR) rcsT $@ $^

$(BUILD)/fuzz/%: $(BUILD)/fuzzed/tests/fuzz/%.o $(BUILD)/fuzzed/libsupport.a $(BUILD)/fuzzed/libbpfprof.a
	@mkdir -p $(@D)
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer $(LDFLAGS) $^ -lcmocka $(LIBS) -o $@

.PHONY: test test-kernels test-programs fuzz fuzzers
