# `make lint` checks every file, and `make lint FILES="..."` the ones named.

FILES ?= $(sort $(shell find bpf user vmlinux tests tools .ci -type f -not -name '*.pyc' 2>/dev/null))

LINT_FORMAT   = $(filter %.c %.h %.cpp,$(FILES))
LINT_TIDY     = $(filter %.c,$(FILES))
LINT_PYTHON   = $(filter %.py,$(FILES))
LINT_TYPED    = $(filter-out tests/%,$(LINT_PYTHON))
LINT_SHELL    = $(shell grep -lE '^\#!/.*(/|env )(ba)?sh$$' $(FILES)) $(filter %.bash,$(FILES))

# Other rule files may add targets to this list.
LINT_CHECKS += lint-format lint-layers lint-architecture lint-tags lint-python lint-types lint-shell

lint:
	@tools/packages install build lint
	@+$(SUBMAKE) -s --keep-going --output-sync $(LINT_CHECKS) $(LINT_TIDY:%=lint-tidy/%)

lint-format:
	@$(if $(LINT_FORMAT),clang-format --dry-run --Werror $(LINT_FORMAT))

lint-layers:
	@tools/check-layers

lint-architecture:
	@tools/check-architecture

lint-tags:
	@tools/check-tags

lint-python:
	@$(if $(LINT_PYTHON),$(PYTHON) -m flake8 $(LINT_PYTHON))

lint-types:
	@$(if $(LINT_TYPED),$(PYTHON) -m mypy --strict --no-error-summary \
		--cache-dir $(BUILD)/mypy $(LINT_TYPED))

lint-shell:
	@$(if $(strip $(LINT_SHELL)),shellcheck $(LINT_SHELL))

# Without carets, clang does not count aloud the warnings that it hid in system headers.
.SECONDEXPANSION:
lint-tidy/%: | $$(GENERATED)
	@clang-tidy --quiet $* -- -fno-caret-diagnostics $(TIDY_FLAGS)

# The analyser assumes that system headers free nothing, and would find leaks in the BPF skeletons.
lint-tidy/%: TIDY_FLAGS = $(COMPILE) --no-system-header-prefix=bpf/libbpf.h
lint-tidy/%.bpf.c: TIDY_FLAGS = $(BPF_COMPILE)
lint-tidy/tests/workloads/% lint-tidy/tests/cases/%: TIDY_FLAGS = -w

.PHONY: lint $(LINT_CHECKS)
