# `make test-python`: the Python package, as it is installed. ONLY='test_loop' picks tests.

PACKAGES_test-python := git pkgconf python3-dev python3-pip python3-setuptools python3-venv
PACKAGES_test-python += python3-wheel python3-protobuf protobuf-compiler flake8 mypy
PACKAGES_lint += python3-dev

PYTHON_HEADERS = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')
$(BUILD)/lint/client/python/%: private LANGUAGE += -isystem $(PYTHON_HEADERS)

.PHONY: test-python

test-python: all $(BUILD)/generated/python/phase_pb2.py
	@TEST_BUILD=$(abspath $(BUILD)) MAKE='$(MAKE)' PYTHON='$(PYTHON)' client/python/tests/run.sh $(ONLY)
