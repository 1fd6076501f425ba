# `make test`: every test, once as built and once under the sanitizers. docs/internals/testing.md has more.

# gcc brings the sanitizers' libraries with it.
PACKAGES_test := check pkg-config python3 python3-protobuf protobuf-compiler nodejs
PACKAGES_test += libuv1-dev libfuse3-dev libsystemd-dev tzdata zsh fish vim
PACKAGES_test += cron esmtp faketime git parallel tmux

PACKAGES_test-threads = $(PACKAGES_test)
PACKAGES_test-slurm = $(PACKAGES_test) slurmctld slurmd slurm-client munge iproute2
PACKAGES_test-install = $(PACKAGES_test) $(PACKAGES_deb) git clang man-db systemd
PACKAGES_test-systemd = $(PACKAGES_test) systemd procps

SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZE += -DPHASE_CHECK_INVARIANTS
CHECK_LIBS = $(shell pkg-config --libs check)

TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/*/*_test.c tests/order/live.c))
PROJECT_OBJECTS := $(filter-out %/main.o,\
	$(DAEMON_OBJECTS) $(CLI_OBJECTS) $(LIBRARY_OBJECTS) $(SHARED_OBJECTS))
FIXTURE_OBJECTS := $(filter-out %_test.o,$(call objects,tests/library))
LINK_AS_USER = $(LINK) -L$(BUILD) -Wl,-rpath,'$$ORIGIN/../..' -lphase

.PHONY: test test-plain test-slurm test-systemd test-programs sanitized-programs

test: $(GENERATED)
	@$(MAKE) --no-print-directory -s -j$(JOBS) test-programs sanitized-programs
	@$(PYTHON) tests/run.py --jobs $(JOBS) --build $(BUILD) --build $(BUILD)/sanitize $(ONLY)

test-plain: test-programs
	@$(PYTHON) tests/run.py --jobs $(JOBS) --build $(BUILD) $(ONLY)

# Without root there is no host, and the tests report themselves as skipped.
test-slurm test-systemd: test-%: all $(BUILD)/generated/python/phase_pb2.py
	@$(if $(filter 0,$(shell id -u)),tests/hosts/with-$*.sh) \
		$(PYTHON) tests/run.py --jobs 1 --build $(BUILD) --suite $* $(ONLY)

# The tests in which the daemon's threads have most to do: the pool, the store and the log.
.PHONY: test-threads
test-threads: ONLY ?= test_model test_crash test_stored_plans test_files test_daemon_log test_stored_bulk
test-threads: | $(filter deps,$(MAKECMDGOALS))
	@$(MAKE) --no-print-directory -s -j$(JOBS) BUILD=$(BUILD)/thread \
		CFLAGS='-O1 -g -fsanitize=thread -DPHASE_CHECK_INVARIANTS' all $(BUILD)/thread/generated/python/phase_pb2.py
	@$(PYTHON) tests/run.py --jobs $(JOBS) --build $(BUILD)/thread $(ONLY)

.PHONY: test-install
test-install: all deb $(BUILD)/generated/python/phase_pb2.py
	@$(PYTHON) tests/run.py --jobs $(JOBS) --build $(BUILD) --suite install $(ONLY)

test-programs: all examples $(TEST_PROGRAMS) $(BUILD)/generated/python/phase_pb2.py
test-programs: $(BUILD)/tests/shifted_clock.so $(BUILD)/tests/failing_sync.so
test-programs: $(BUILD)/tests/hanging_mount $(BUILD)/tests/failing_calls.so

sanitized-programs:
	@$(MAKE) BUILD=$(BUILD)/sanitize RELEASED=$(RELEASED) CFLAGS='$(SANITIZE)' test-programs

$(BUILD)/generated/python/phase_pb2.py: proto/phase.proto
	@mkdir -p $(@D)
	protoc --proto_path=proto --python_out=$(@D) phase.proto

# Without CFLAGS: it is loaded ahead of the sanitizers, and into programs that have none.
$(BUILD)/tests/%.so: tests/e2e/%.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O2 -fPIC -shared -o $@ $<

$(BUILD)/tests/hanging_mount: tests/e2e/hanging_mount.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -D_FILE_OFFSET_BITS=64 -O2 -o $@ $< -lfuse3

# From an archive, a unit test takes only the objects that it uses.
$(BUILD)/obj/project.a: $(PROJECT_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/tests/unit/engine_memory_test: CHECK_LIBS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/project.a
	@mkdir -p $(@D)
	$(LINK) $(CHECK_LIBS) -lprotobuf-c -ljansson -lyaml -lsqlite3 -lsystemd -pthread

$(BUILD)/tests/library/%: $(BUILD)/obj/tests/library/%.o $(FIXTURE_OBJECTS) $(BUILD)/libphase.so
	@mkdir -p $(@D)
	$(LINK_AS_USER) $(CHECK_LIBS)

$(BUILD)/tests/order/live: $(BUILD)/obj/tests/order/live.o $(BUILD)/libphase.so
	@mkdir -p $(@D)
	$(LINK_AS_USER) -ljansson

# ---- `make soak` ----

PACKAGES_soak := python3 python3-protobuf protobuf-compiler tzdata
MINUTES ?= 20

.PHONY: soak
soak: all $(BUILD)/generated/python/phase_pb2.py
	@TEST_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e:$(abspath $(BUILD))/generated/python \
		$(PYTHON) -B tests/fault/soak.py $(MINUTES)
