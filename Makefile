# Each target does its own set-up: Python packages go to .venv, and compilers and tools
# that the system lacks go to the cache folder (see ci/).

PYTHON ?= python3.15
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cloneprune-dev
export PATH := $(CURDIR)/.venv/bin:$(CACHE)/bin:$(PATH)

PLUGIN_SOURCES = $(shell find plugin -name '*.cc' -o -name '*.h' -o -name '*.c')

.PHONY: demo test test-all lint bench soak tools clean

# A compiler named by the user is used as it is.
demo: .venv/.base
ifeq ($(origin CC),default)
	cc=$$(.venv/bin/python -m ci.install --demo) && $(MAKE) -C test_clone CC="$$cc"
else
	$(MAKE) -C test_clone
endif

test: tools
	.venv/bin/python -m ci.plugins
	.venv/bin/pytest -n auto --dist loadgroup --quick $(TEST_ARGS)

# Includes the slow tests, and runs each test on every compiler that it applies to.
test-all: tools
	.venv/bin/pytest -n auto --dist loadgroup $(TEST_ARGS)

lint: .venv/.dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --strict -p cloneprune -p ci -p bench -p soak
	.venv/bin/clang-format --dry-run -Werror $(PLUGIN_SOURCES) </dev/null

bench: tools
	.venv/bin/python -m bench $(BENCH_ARGS)

soak: tools
	.venv/bin/python -m soak $(SOAK_ARGS)

tools: .venv/.dev
	.venv/bin/python -m ci.install

clean:
	$(MAKE) -C test_clone clean
	rm -rf .venv build dist .hypothesis .mypy_cache .pytest_cache .ruff_cache
	find . -name __pycache__ -prune -exec rm -r {} +

# py-rattler fetches the demo's compiler where the system's cannot be used.
.venv/.base: pyproject.toml
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check -e . py-rattler
	touch $@

.venv/.dev: .venv/.base
	.venv/bin/pip install --quiet --disable-pip-version-check -e '.[dev]'
	touch $@
