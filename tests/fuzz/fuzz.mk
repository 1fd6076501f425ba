# `make fuzz`: each parser under libFuzzer and the sanitizers. docs/internals/testing.md has more.

PACKAGES_fuzz := clang libclang-rt-dev llvm python3 python3-protobuf protobuf-compiler tzdata

FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*_fuzz.c))

.PHONY: fuzz fuzzers

fuzz: $(BUILD)/generated/python/phase_pb2.py $(GENERATED)
	@$(MAKE) --no-print-directory -s -j$(JOBS) BUILD=$(BUILD)/fuzz CC=clang \
		CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' fuzzers
	@PYTHONPATH=$(BUILD)/generated/python $(PYTHON) -B tests/fuzz/run.py $(BUILD)/fuzz \
		$(if $(SECONDS),--seconds $(SECONDS)) $(ONLY)

fuzzers: $(FUZZERS)

$(BUILD)/tests/fuzz/each_fuzz $(BUILD)/tests/fuzz/csv_fuzz: WRAPPED := input_must_read die
$(BUILD)/tests/fuzz/request_fuzz: WRAPPED := kind_of client_handle zone_find engine_submit
$(BUILD)/tests/fuzz/request_fuzz: $(BUILD)/obj/tests/fuzz/mutate_frames.o

FUZZ_STAND_INS := $(BUILD)/obj/tests/fuzz/arena.o $(BUILD)/obj/tests/fuzz/no_resolver.o

$(BUILD)/tests/fuzz/%: $(BUILD)/obj/tests/fuzz/%.o $(FUZZ_STAND_INS) $(BUILD)/obj/project.a
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $(patsubst %,-Xlinker --wrap=%,getaddrinfo freeaddrinfo $(WRAPPED)) \
		-lprotobuf-c -ljansson -lyaml -lcsv -lsqlite3 -lsystemd
