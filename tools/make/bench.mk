# `make bench` runs bpfprof beside perf, and prints a table of figures and targets.
#   PERF="A B"     the perfs to compare with; the fastest of them counts in each row
#   ONLY=NAME,...  only the rows of these names
#   CLOCK=cpu      compare CPU times, not elapsed ones: for a machine that is not idle
#   LIMIT=SECONDS  stop a report that takes longer
# For a newer perf, unpack Debian's linux-source-6.12 and run `make -C tools/perf` in it.

PERF  ?= perf
CLOCK ?= wall
LIMIT ?= 15

BENCH          := $(BUILD)/bench
BENCH_PROGRAMS := $(addprefix $(BENCH)/,measure maps_parse split deep stolen stolen-fp pingpong \
		  stolen_varied stolen_varied-fp mapchurn maze turnover types heavy heavy-fp \
		  server routes orders python-debug)

bench:
	@tools/packages install build bench >&2
	@+$(SUBMAKE) -s $(BUILD)/bpfprof $(BUILD)/emulator/emulator_cost $(BENCH_PROGRAMS) >&2
	@$(AS_ROOT) env PATH="$$PATH" PYTHONPATH=tools/bench $(PYTHON) -B -m versus_perf \
		--build $(BUILD) --perf '$(PERF)' --only '$(ONLY)' --clock $(CLOCK) --limit $(LIMIT)

$(BENCH_PROGRAMS): | $(BENCH)

$(BENCH):
	@mkdir -p $@

$(BENCH)/measure: $(BUILD)/obj/tools/bench/measure.o
	$(CC) $(CFLAGS) $^ -o $@

$(BENCH)/maps_parse: $(BUILD)/obj/tools/bench/maps_parse.o $(BUILD)/obj/user/process/maps_parser.o \
		     $(BUILD)/obj/user/base/memory.o
	$(CC) $(CFLAGS) $^ -o $@

$(BENCH)/%: tests/workloads/%.c
	$(CC) -O2 -g -pthread $< -o $@

$(BENCH)/%-fp: tests/workloads/%.c
	$(CC) -O2 -g -fno-omit-frame-pointer $< -o $@

$(BENCH)/%: tests/workloads/%.cpp
	$(CXX) -O2 -g $< -o $@

$(BENCH)/%-fp: tests/workloads/%.cpp
	$(CXX) -O2 -g -fno-omit-frame-pointer $< -o $@

$(BENCH)/%: tests/workloads/%.rs
	MAKEFLAGS= rustc --edition 2021 -O -g $< -o $@

$(BENCH)/%: tests/workloads/%.go
	go build -o $@ $<

# A large program with debug information. Installing its package would also give symbols to the
# system's python3, which is profiled because it has none.
$(BENCH)/python-debug:
	cd $(@D) && apt-get download -qq -o APT::Sandbox::User=root python3.11-dbg
	dpkg-deb --fsys-tarfile $(@D)/python3.11-dbg_*.deb | tar -xO ./usr/bin/python3.11d >$@
	chmod +x $@
	$(RM) $(@D)/python3.11-dbg_*.deb

.PHONY: bench
