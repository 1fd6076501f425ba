# `make bench [ROW=n] [CPUS=client,server] [ROUNDS=n] [SYNC=10ms]` and `make bench-docs [FROM=files]`:
# docs/reference/performance.md gives the method.

PACKAGES_bench_headers := libev-dev libhiredis-dev
PACKAGES_bench = $(PACKAGES_bench_headers) python3 redis-server nodejs
PACKAGES_bench += parallel hyperfine tmux python3-rq $(PACKAGES_installed)
PACKAGES_bench-docs = $(PACKAGES_bench)

# A program's name begins with what it measures, and that decides what it links. A peer's programs
# are built only where its header is installed; the driver reports the others as skipped.
BENCH_SUBJECTS := phase kernel wheel \
	$(if $(wildcard /usr/include/ev.h),libev) \
	$(if $(wildcard /usr/include/hiredis/hiredis.h),redis)
BENCH_PROGRAMS := $(patsubst tests/bench/programs/%.c,$(BUILD)/bench/%, \
	$(wildcard $(BENCH_SUBJECTS:%=tests/bench/programs/%_*.c)))
BENCH_OBJECTS := $(BUILD)/obj/tests/bench/programs

BENCH_RUN = $(WITH_PACKAGES) $(PYTHON) -B tests/bench/run.py $(BUILD) $(CPUS:%=--cpus %) $(ROUNDS:%=--rounds %)

.PHONY: bench bench-docs bench-programs

bench-programs: all $(BENCH_PROGRAMS) $(BUILD)/bench/slow_sync.so

bench: bench-programs $(if $(ROW),$(if $(filter 12 13,$(ROW)),installed-packages),installed-packages)
	@$(BENCH_RUN) $(SYNC:%=--sync %) $(ROW)

bench-docs: $(if $(FROM),,bench-programs installed-packages)
ifndef FROM
	$(BENCH_RUN) --allow-misses >$(BUILD)/bench/results.md
endif
	$(PYTHON) -B tests/bench/publish.py docs/reference/performance.md $(or $(FROM),$(BUILD)/bench/results.md)

$(BUILD)/bench/slow_sync.so: $(BENCH_OBJECTS)/slow_sync.o
	@mkdir -p $(@D)
	$(CC) -shared -o $@ $<

$(BUILD)/bench/%: $(BENCH_OBJECTS)/%.o
	@mkdir -p $(@D)
	$(LINK) $(BENCH_LIBS)

$(BUILD)/bench/phase_%: BENCH_LIBS := -lprotobuf-c
$(BUILD)/bench/libev_%: BENCH_LIBS := -lev
$(BUILD)/bench/redis_%: BENCH_LIBS := -lhiredis
$(filter $(BUILD)/bench/phase_%,$(BENCH_PROGRAMS)): $(BUILD)/libphase.a
$(filter %_structure,$(BENCH_PROGRAMS)): $(BENCH_OBJECTS)/structure.o
$(BUILD)/bench/wheel_structure: $(BUILD)/obj/daemon/loop/wheel.o
