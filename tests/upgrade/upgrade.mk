# The released version, from git's history. Where there is none, its tests are skipped.

RELEASE := 67a6545
RELEASED ?= $(BUILD)/released
RELEASED_SUITES := calendar commands handle jobs kinds messages order ready sockets watch
RELEASED_OBJECTS := $(patsubst %,build/obj/tests/library/%.o,fixture $(RELEASED_SUITES:=_test))

PACKAGES_test += git

ifeq ($(shell git cat-file -t $(RELEASE) 2>/dev/null),commit)
test-programs: $(BUILD)/tests/upgrade/released $(RELEASED_SUITES:%=$(BUILD)/tests/upgrade/%_test)
sanitized-programs: $(RELEASED)/built
endif

$(RELEASED)/built: tests/upgrade/upgrade.mk | $(filter deps,$(MAKECMDGOALS))
	rm -rf $(@D) && mkdir -p $(@D)
	git archive $(RELEASE) | tar -x -C $(@D)
	$(MAKE) -C $(@D) BUILD=build CFLAGS=-O0 all $(RELEASED_OBJECTS)
	touch $@

$(BUILD)/tests/upgrade/released: | $(RELEASED)/built
	@mkdir -p $(@D)
	ln -sfnr $(RELEASED)/build $@

# Its tests of the library were compiled against its phase.h, and get today's library.
$(BUILD)/tests/upgrade/%_test: $(RELEASED)/built | $(BUILD)/libphase.so
	@mkdir -p $(@D)
	$(LINK) $(addprefix $(RELEASED)/build/obj/tests/library/,$*_test.o fixture.o) \
		-L$(BUILD) -Wl,-rpath,'$$ORIGIN/../..' -lphase $(CHECK_LIBS)
