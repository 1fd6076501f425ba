# Each program is checked on its own, since two may use the same name for different things.

NM ?= nm

check_cycles = $(NM) -A -P -g $(1) >$@.symbols && awk -f $< $@.symbols

$(BUILD)/cycles.checked: tests/check-cycles.awk \
		$(DAEMON_OBJECTS) $(CLI_OBJECTS) $(TOP_OBJECTS) $(LIBRARY_OBJECTS) $(SHARED_OBJECTS)
	@$(call check_cycles,$(DAEMON_OBJECTS) $(SHARED_OBJECTS))
	@$(call check_cycles,$(CLI_OBJECTS) $(LIBRARY_OBJECTS) $(SHARED_OBJECTS))
	@$(call check_cycles,$(TOP_OBJECTS) $(SHARED_OBJECTS))
	@mv $@.symbols $@
