# `make` builds into build/ and installs nothing. README.md lists the goals.

VERSION := 0.1.0
SONAME := libphase.so.0

BUILD ?= build
CFLAGS ?= -O2 -g
OBJCOPY ?= objcopy
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)

WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wconversion -Wshadow -Wformat=2 \
	-Wstrict-prototypes -Wmissing-prototypes
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -DPHASE_VERSION='"$(VERSION)"' \
	-iquote . -iquote daemon -iquote client -Iclient/include -isystem $(BUILD)/generated
COMPILE = $(CC) $(LANGUAGE) -fPIC -fvisibility=hidden -MMD -MP $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@ $(filter %.o %.a,$^)

sources = $(sort $(shell find $(1) -name '*.c'))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$(1)))

SCHEMAS := proto/phase.proto daemon/store/stored.proto daemon/keeper/keeper.proto
GENERATED := $(patsubst %.proto,$(BUILD)/generated/%.pb-c.h,$(notdir $(SCHEMAS)))
PROTO_OBJECTS := $(call objects,proto) $(BUILD)/obj/phase.pb-c.o
# The calendar changes $TZ, which a library must leave alone.
LIBRARY_PROTO_OBJECTS := $(filter-out $(call objects,proto/calendar),$(PROTO_OBJECTS))
DAEMON_OBJECTS := $(call objects,daemon) $(BUILD)/obj/stored.pb-c.o $(BUILD)/obj/keeper.pb-c.o
LIBRARY_OBJECTS := $(call objects,client/lib)
CLI_OBJECTS := $(call objects,client/cli)
EXAMPLES := $(patsubst client/%.c,$(BUILD)/%,$(call sources,client/examples))

.PHONY: all examples demo deps clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/phased $(BUILD)/phasectl $(BUILD)/libphase.a $(BUILD)/libphase.so

# ---- Building ----

# The package's name is not on the wire, and Pb__Job reads better than Phase__V1__Job.
$(GENERATED) $(GENERATED:.h=.c) &: $(SCHEMAS)
	@mkdir -p $(@D)
	for schema in $(SCHEMAS); do \
		sed 's/^package phase.v1;/package pb;/' $$schema >$(@D)/$${schema##*/} || exit; done
	protoc-c --proto_path=$(@D) --c_out=$(@D) $(notdir $(SCHEMAS))

$(BUILD)/obj/%.pb-c.o: $(BUILD)/generated/%.pb-c.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/obj/%.o: %.c $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE) $(WARNINGS) -c -o $@ $<

$(BUILD)/phased: $(DAEMON_OBJECTS) $(PROTO_OBJECTS)
	$(LINK) -lprotobuf-c -lsqlite3 -lsystemd -pthread

$(BUILD)/phasectl: $(CLI_OBJECTS) $(LIBRARY_OBJECTS) $(PROTO_OBJECTS)
	$(LINK) -lprotobuf-c -ljansson

# One object with its inner names made local, so that they cannot clash with a program's.
$(BUILD)/libphase.a: $(LIBRARY_OBJECTS) $(LIBRARY_PROTO_OBJECTS)
	$(LD) -r -o $(BUILD)/obj/libphase.o $^
	$(OBJCOPY) --localize-hidden $(BUILD)/obj/libphase.o
	$(AR) rcs $@ $(BUILD)/obj/libphase.o

$(BUILD)/$(SONAME): $(LIBRARY_OBJECTS) $(LIBRARY_PROTO_OBJECTS)
	$(LINK) -shared -Wl,-soname,$(SONAME) -lprotobuf-c

$(BUILD)/libphase.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

examples: $(EXAMPLES)

$(BUILD)/examples/inside_libuv: EXAMPLE_LIBS := -luv
$(BUILD)/examples/inside_sd_event: EXAMPLE_LIBS := -lsystemd

$(BUILD)/examples/%: $(BUILD)/obj/client/examples/%.o $(BUILD)/libphase.so
	@mkdir -p $(@D)
	$(LINK) -L$(BUILD) -Wl,-rpath,'$$ORIGIN/..' -lphase $(EXAMPLE_LIBS)

demo: all
	@client/examples/demo.sh $(BUILD)/phasectl

clean:
	rm -rf $(BUILD)

# ---- Debian's packages: `deps` installs those of the goals beside it ----

PACKAGES := gcc libc6-dev libprotobuf-c-dev protobuf-c-compiler libjansson-dev libsqlite3-dev libsystemd-dev

include tests/tests.mk tests/lint.mk tests/bench/bench.mk

deps:
	@tests/install-packages.sh $(PACKAGES) $(foreach goal,$(MAKECMDGOALS),$(PACKAGES_$(goal)))

# Everything that is built needs the generated code, so this puts `deps` first under -j too.
$(GENERATED) $(GENERATED:.h=.c): | $(filter deps,$(MAKECMDGOALS))

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
