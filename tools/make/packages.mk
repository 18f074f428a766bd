# Building installs nothing: it names what is missing. CHECK_PACKAGES=no is for tools and libraries
# that did not come from apt.

CHECK_PACKAGES ?= yes
BUILD_GOALS    := $(filter all install deb,$(or $(MAKECMDGOALS),all))

ifneq ($(and $(BUILD_GOALS),$(filter yes,$(CHECK_PACKAGES))),)
APT_LINE := $(shell tools/packages command build $(filter deb,$(BUILD_GOALS)))
ifneq ($(APT_LINE),)
$(info $(APT_LINE))
$(error packages are missing; run the line above, or `make demo`, which installs them)
endif
endif

# For targets that install packages and then build: a new make finds the new tools.
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
