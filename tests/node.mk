# `make test-node`: packs and installs the Node package as a user does, and tests and lints that.

# A Node from elsewhere than Debian has its own headers and npm, and conflicts with Debian's.
PACKAGES_node_headers = $(if $(wildcard /usr/include/node/node_api.h),,nodejs libnode-dev)
PACKAGES_node = $(PACKAGES_node_headers) $(if $(shell command -v npm),,npm) pkg-config
PACKAGES_test-node = $(PACKAGES_node) git
PACKAGES_lint += $(PACKAGES_node_headers)

$(BUILD)/lint/client/node/%: private LANGUAGE += -isystem /usr/include/node

.PHONY: test-node

test-node: all
	MAKE='$(MAKE)' client/node/test/run.sh
