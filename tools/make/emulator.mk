# The branch emulator on five real programs. check-emulator compares it with single-stepping, at
# 10,000 points in all; bench-emulator measures its traces and their cost in BPF, and needs root.

EMULATOR_POINTS   ?= 2000
EMULATOR_INTERVAL ?= 1
EMULATOR_INPUTS   := $(BUILD)/emulator/heavy $(BUILD)/emulator/heavy.ii $(BUILD)/emulator/nbody
CC1PLUS            = $(shell $(CXX) -print-prog-name=cc1plus)

define on_five_programs
	$(1) sqlite3 :memory: -init tests/workloads/queries.sql .quit
	$(1) $(PYTHON) tests/workloads/script.py
	$(1) $(CC1PLUS) -quiet -O2 -fpreprocessed $(BUILD)/emulator/heavy.ii -o -
	$(1) xz -6 -T1 -c $(PYTHON) --force
	$(1) $(BUILD)/emulator/heavy 3000000
endef

check-emulator: $(BUILD)/emulator/emulator_check $(EMULATOR_INPUTS)
	$(call on_five_programs,$< $(EMULATOR_POINTS))

bench-emulator: $(BUILD)/emulator/emulator_cost $(EMULATOR_INPUTS)
	$(call on_five_programs,$< $(EMULATOR_INTERVAL))
	$< $(EMULATOR_INTERVAL) $(BUILD)/emulator/nbody

$(BUILD)/emulator/emulator_check: $(BUILD)/obj/tests/support/stepping_check.o \
				  $(BUILD)/obj/tests/support/process_tracer.o

$(BUILD)/emulator/emulator_%: $(BUILD)/obj/tools/bench/emulator_%.o $(BUILD)/bpfprof
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(filter-out %/cli/main.o,$(OBJECTS)) $(LIBS) -o $@

$(BUILD)/emulator/heavy: tests/workloads/heavy.cpp
	@mkdir -p $(@D)
	$(CXX) -O2 -g $< -o $@

$(BUILD)/emulator/heavy.ii: tests/workloads/heavy.cpp
	@mkdir -p $(@D)
	$(CXX) -O2 -E $< -o $@

$(BUILD)/emulator/nbody: tests/workloads/nbody.c
	@mkdir -p $(@D)
	$(CC) -O2 -g $< -lm -o $@

.PHONY: check-emulator bench-emulator
