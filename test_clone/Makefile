# Builds and runs each example, and prints its verdicts.
#
#   make                              with the system's GCC
#   make CC=aarch64-linux-gnu-gcc     with a cross compiler, run under QEMU
#   make DUMP_ALL=1                   also keep GCC's own dumps

ifeq ($(origin CC),default)
CC := gcc
endif
CFLAGS ?= -O3 -g
# Where `make demo` installs it, unless it is on PATH.
CLONEPRUNE ?= $(or $(shell command -v cloneprune),$(wildcard ../.venv/bin/cloneprune),cloneprune)

MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
ifeq ($(MACHINE),aarch64)
PROGRAMS := clone-test-aarch64-prune clone-test-aarch64-noprune clone-test-aarch64-mixer
else
PROGRAMS := clone-test-x86-prune clone-test-x86-noprune clone-test-x86-mixer
endif
ifneq ($(MACHINE),$(shell uname -m))
RUNNER ?= qemu-$(MACHINE) -cpu max
# Spares QEMU the search for the target's libraries.
LDFLAGS += -static
endif

clone-test-x86-prune: TARGET := popcnt
clone-test-x86-noprune: TARGET := arch=x86-64-v3
clone-test-aarch64-prune: TARGET := rng
clone-test-aarch64-noprune: TARGET := sve2

define build_and_show
	@echo "== $@"
	@flags=$$($(CLONEPRUNE) flags --cc "$(CC)") && \
	    $(CC) $(CFLAGS) $$flags -fplugin-arg-cloneprune-dump=$@.verdicts \
	    $(if $(filter 1,$(DUMP_ALL)),-fdump-tree-all) -DTARGET='"$(TARGET)"' $< $(LDFLAGS) -o $@
	@$(RUNNER) ./$@
	@cat $@.verdicts
endef

.PHONY: all clean $(PROGRAMS)
.NOTPARALLEL:

all: $(PROGRAMS)

$(filter %prune,$(PROGRAMS)): vol.c
	$(build_and_show)

$(filter %mixer,$(PROGRAMS)): mixer.c
	$(build_and_show)

clean:
	rm -f clone-test-*
