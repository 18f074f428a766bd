# Builds build/bpfprof. `make demo` and `make test` also install the packages that they need.

VERSION := 0.1.0
BUILD   := build
CLANG   ?= clang
BPFTOOL ?= $(firstword $(shell PATH="$$PATH:/usr/sbin" command -v bpftool) bpftool)
CFLAGS  ?= -O2 -g

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes
INCLUDES := -iquote user -iquote . -iquote $(BUILD)/gen
COMPILE  := -std=gnu11 -D_GNU_SOURCE -DBPFPROF_VERSION='"$(VERSION)"' -pthread $(INCLUDES) $(WARNINGS)
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
LIBS     := -Wl,--as-needed -lbpf -ldw -lelf -lZydis -liberty -lzstd -llzma -lz -ldeflate -lisal \
	    -lxxhash -ljson-c -lprotobuf-c -lncursesw -ltinfo -lm -pthread

BPF_COMPILE := -target bpf -mcpu=v3 -D__TARGET_ARCH_x86 -O2 -g -iquote . -Wall -Wextra -Werror \
	       -idirafter /usr/include/$(shell uname -m)-linux-gnu

SOURCES     := $(wildcard user/*/*.c user/*/*/*.c)
BPF_SOURCES := $(wildcard bpf/*.bpf.c)
SKELETONS   := $(BPF_SOURCES:bpf/%.bpf.c=$(BUILD)/gen/%.skel.h)
GENERATED   := $(SKELETONS)

all: $(BUILD)/bpfprof

# Each of these adds one group of rules, and may extend SOURCES and GENERATED.
include $(sort $(wildcard tools/make/*.mk))

OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
CHECKED := $(filter-out %/cli/main.o,$(SOURCES:%.c=$(BUILD)/checked/%.o))

$(BUILD)/bpfprof: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_COMPILE) -MMD -MP -c $< -o $@

# Linking drops the DWARF and keeps the BTF.
$(SKELETONS): $(BUILD)/gen/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen object $(<:.bpf.o=.linked.o) $<
	$(BPFTOOL) gen skeleton $(<:.bpf.o=.linked.o) name $*_bpf >$@

# Unit tests link the product's code, built again under sanitizers.
$(BUILD)/checked/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(SANITIZE) -MMD -MP -c $< -o $@

$(BUILD)/checked/libbpfprof.a: $(CHECKED)
	$(RM) $@ && $(AR) rcsT $@ $^

TEST_SUPPORT := $(patsubst %.c,$(BUILD)/checked/%.o,$(wildcard tests/support/*.c))
UNIT_TESTS   := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*_test.c))

$(BUILD)/checked/libsupport.a: $(TEST_SUPPORT)
	@mkdir -p $(@D)
	$(RM) $@ && $(AR) rcsT $@ $^

$(BUILD)/unit/%: $(BUILD)/checked/tests/unit/%.o $(BUILD)/checked/libsupport.a $(BUILD)/checked/libbpfprof.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(LDFLAGS) $^ -lcmocka $(LIBS) -o $@

clean:
	$(RM) -r $(BUILD)

-include $(shell find $(BUILD) -type f -name '*.d' 2>/dev/null)

.PHONY: all clean
.SECONDARY: $(GENERATED) $(BPF_SOURCES:bpf/%.c=$(BUILD)/bpf/%.o) $(UNIT_TESTS:$(BUILD)/%=$(BUILD)/checked/tests/%.o)
.DELETE_ON_ERROR:
