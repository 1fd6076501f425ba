# `make test-python`: the Python package, as it is installed. ONLY='test_loop' picks tests.

PACKAGES_test-python := git pkgconf python3-dev python3-pip python3-setuptools python3-venv
PACKAGES_test-python += python3-wheel flake8 mypy

.PHONY: test-python

test-python: all
	@MAKE='$(MAKE)' PYTHON='$(PYTHON)' client/python/tests/run.sh $(ONLY)
