# `make test-packages [SEED=n]`: Python and Node work each other's messages under kills. It and the
# benchmarks use the two packages as installed in $(BUILD)/packages.

PACKAGES_installed = $(PACKAGES_node) python3-dev python3-pip python3-setuptools python3-wheel
PACKAGES_test-packages = $(PACKAGES_installed) python3-protobuf protobuf-compiler

INSTALLED := $(abspath $(BUILD))/packages
WITH_PACKAGES = PATH="$(INSTALLED)/bin:$$PATH" \
	NODE_PATH="$(INSTALLED)/node_modules$${NODE_PATH:+:$$NODE_PATH}" \
	PYTHONPATH="$(INSTALLED)/python$${PYTHONPATH:+:$$PYTHONPATH}"

.PHONY: installed-packages test-packages

# From copies, because both packages build in their own folders.
installed-packages: export PKG_CONFIG_PATH := $(INSTALLED)/lib/pkgconfig
installed-packages: all
	@rm -rf $(INSTALLED)
	@$(MAKE) --no-print-directory -s install PREFIX=$(INSTALLED) REFRESH_LIBRARIES=
	@mkdir $(INSTALLED)/source $(INSTALLED)/node_modules
	@cp -R client/node $(INSTALLED)/node_modules/phased
	@node $(INSTALLED)/node_modules/phased/build.js
	@cp -R client/python $(INSTALLED)/source
	@$(PYTHON) -m pip install -q --no-index --no-build-isolation --root-user-action=ignore \
		--target $(INSTALLED)/python $(INSTALLED)/source/python

test-packages: export PYTHONPATH := $(abspath tests/e2e):$(abspath $(BUILD))/generated/python
test-packages: installed-packages $(BUILD)/generated/python/phase_pb2.py
	@env -u PHASE_SOCKET $(WITH_PACKAGES) TEST_BUILD=$(abspath $(BUILD)) \
		$(PYTHON) -B tests/packages/kills.py $(ONLY)
