# `make picture` draws docs/top.svg from a real `phasectl top`.

PACKAGES_picture := python3 tmux

.PHONY: picture
picture: all
	$(PYTHON) -B tests/e2e/top_picture.py $(abspath $(BUILD)) docs/top.svg
