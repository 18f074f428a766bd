# `make install` and `make uninstall` honour PREFIX and DESTDIR. `make deb` packs the same files.

PREFIX ?= /usr/local

# Debian's zsh looks in one folder under /usr, and in another under /usr/local.
ZSH_DIR ?= $(PREFIX)/share/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)

INSTALLED_PROGRAM = $(DESTDIR)$(PREFIX)/bin/bpfprof
INSTALLED_MANUAL  = $(DESTDIR)$(PREFIX)/share/man/man1/bpfprof.1
INSTALLED_BASH    = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/bpfprof
INSTALLED_ZSH     = $(DESTDIR)$(ZSH_DIR)/_bpfprof

install: $(BUILD)/bpfprof
	install -D -m 755 $< "$(INSTALLED_PROGRAM)"
	install -D -m 644 docs/bpfprof.1 "$(INSTALLED_MANUAL)"
	install -D -m 644 tools/completion/bpfprof.bash "$(INSTALLED_BASH)"
	install -D -m 644 tools/completion/bpfprof.zsh "$(INSTALLED_ZSH)"

uninstall:
	$(RM) "$(INSTALLED_PROGRAM)" "$(INSTALLED_MANUAL)" "$(INSTALLED_BASH)" "$(INSTALLED_ZSH)"

DEB_DIR ?= $(BUILD)

deb: $(BUILD)/bpfprof
	+tools/build-deb $(VERSION) "$(DEB_DIR)"

.PHONY: install uninstall deb
