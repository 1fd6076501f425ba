# `make lint`: layout and clang-tidy on all C, shellcheck on the scripts, flake8 on Python, and the
# compiler's and the static analyzer's checks on the source alone. A C file is checked again only
# when it changes.

PACKAGES_lint = clang-format clang-tidy shellcheck flake8 $(PACKAGES_test) $(PACKAGES_bench_headers)

SOURCE_C := $(call sources,daemon client common proto)
ALL_C := $(SOURCE_C) $(call sources,tests)
HEADERS := $(shell find daemon client common proto tests -name '*.h')
SCRIPTS := .ci/run $(shell find client debian docs tests -name '*.sh' -o -name '*.bash')

# The list has the Python files from before this check. It gains none.
PYTHON_FILES := $(filter-out $(file <tests/unlinted.txt),$(shell find client docs tests -name '*.py'))

# The first is for Annex K, which glibc lacks. The second misfires in clang 14.
ANALYZER := -*,clang-analyzer-*
ANALYZER := $(ANALYZER),-clang-analyzer-security.insecureAPI.DeprecatedOrUnsafeBufferHandling
ANALYZER := $(ANALYZER),-clang-analyzer-valist.Uninitialized

.PHONY: lint lint-files format

lint: $(GENERATED)
	clang-format --dry-run --Werror $(ALL_C) $(HEADERS)
	shellcheck $(SCRIPTS)
	flake8 --max-line-length 100 $(PYTHON_FILES)
	@$(MAKE) --no-print-directory --keep-going -j$(JOBS) lint-files

lint-files: $(ALL_C:%=$(BUILD)/lint/%.tidy) $(SOURCE_C:%=$(BUILD)/lint/%.types)

$(BUILD)/lint/%.tidy: % $(HEADERS) $(GENERATED) .clang-tidy
	@clang-tidy --quiet $< -- $(LANGUAGE) -fno-caret-diagnostics
	@mkdir -p $(@D) && touch $@

$(BUILD)/lint/%.types: % $(HEADERS) $(GENERATED)
	@$(CC) $(LANGUAGE) $(WARNINGS) -Werror -O2 -c -o /dev/null $<
	@clang-tidy --quiet --checks='$(ANALYZER)' $< -- $(LANGUAGE) -fno-caret-diagnostics
	@mkdir -p $(@D) && touch $@

format:
	clang-format -i $(ALL_C) $(HEADERS)
