# `make` builds into build/ and installs nothing. README.md lists the goals.

VERSION := 0.1.0
SONAME := libphase.so.0

BUILD ?= build
CFLAGS ?= -O2 -g
NM ?= nm
OBJCOPY ?= objcopy
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)

WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wconversion -Wshadow -Wformat=2 \
	-Wstrict-prototypes -Wmissing-prototypes
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64 -DNCURSES_WIDECHAR \
	-DPHASE_VERSION='"$(VERSION)"' \
	-iquote . -iquote daemon -iquote client -Iclient/include -isystem $(BUILD)/generated

# Fortifying needs the optimizer, and would hide faults from the sanitizers.
OPTIMIZED = $(filter-out -O0,$(lastword $(filter -O%,$(CFLAGS))))
FORTIFY_SETTLED = $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS))$(filter -fsanitize=%,$(CFLAGS))
FORTIFY = $(if $(FORTIFY_SETTLED),,$(if $(OPTIMIZED),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2))

# The user's flags come last, so they add to these and can overrule them.
COMPILE = $(CC) $(LANGUAGE) -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections \
	-fstack-protector-strong $(FORTIFY) -MMD -MP $(CPPFLAGS) $(CFLAGS)
LINK_AS = -pie
LINK = $(CC) $(LINK_AS) -Wl,-z,relro,-z,now,--as-needed,--gc-sections $(CFLAGS) $(LDFLAGS) \
	-o $@ $(filter %.o %.a,$^)

sources = $(sort $(shell find $(1) -name '*.c'))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$(1)))

SCHEMAS := proto/phase.proto daemon/store/stored.proto daemon/keeper/keeper.proto
GENERATED := $(patsubst %.proto,$(BUILD)/generated/%.pb-c.h,$(notdir $(SCHEMAS)))
SHARED_OBJECTS := $(call objects,common proto) $(BUILD)/obj/phase.pb-c.o
# The calendar changes $TZ, which a library must leave alone.
LIBRARY_SHARED_OBJECTS := $(filter-out $(call objects,common/calendar),$(SHARED_OBJECTS))
DAEMON_OBJECTS := $(call objects,daemon) $(BUILD)/obj/stored.pb-c.o $(BUILD)/obj/keeper.pb-c.o
LIBRARY_OBJECTS := $(call objects,client/lib)
CLI_OBJECTS := $(call objects,client/cli)
TOP_OBJECTS := $(call objects,client/top) $(BUILD)/obj/client/cli/die.o \
	$(patsubst %,$(BUILD)/obj/client/cli/output/%.o,record remark text)
EXAMPLES := $(patsubst client/%.c,$(BUILD)/%,$(call sources,client/examples))

.PHONY: all examples demo install uninstall deb deps clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/includes.checked $(BUILD)/cycles.checked
all: $(BUILD)/phased $(BUILD)/phasectl $(BUILD)/phasectl-top $(BUILD)/libphase.a $(BUILD)/libphase.so

# ---- Building ----

$(BUILD)/includes.checked: tests/check-includes.awk $(shell find daemon client common proto -name '*.[ch]')
	@awk -f $^
	@mkdir -p $(@D) && touch $@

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

$(BUILD)/phased: $(DAEMON_OBJECTS) $(SHARED_OBJECTS)
	$(LINK) -lprotobuf-c -lsqlite3 -lsystemd -pthread

# Loading these as shared libraries would take a tenth of a whole `phasectl add`. Some
# distributions have no static ones, and then the compiler prints the bare name.
static_if_present = $(or $(filter /%,$(shell $(CC) $(CFLAGS) -print-file-name=lib$(1).a)),-l$(1))
CLI_LIBS ?= $(foreach name,protobuf-c jansson yaml csv,$(call static_if_present,$(name)))

$(BUILD)/phasectl: $(CLI_OBJECTS) $(LIBRARY_OBJECTS) $(SHARED_OBJECTS)
	$(LINK) $(CLI_LIBS)

$(BUILD)/phasectl-top: $(TOP_OBJECTS) $(LIBRARY_OBJECTS) $(SHARED_OBJECTS)
	$(LINK) $(CLI_LIBS) -lncursesw -ltinfo

# The jobs file is a member of its own, so that only a program that uses it needs libyaml. The inner
# names that the two share get a prefix, and the rest are made local: none can clash with a program's.
JOBS_FILE_OBJECTS := $(call objects,client/lib/jobs_file)
MEMBERS := $(BUILD)/obj/libphase.o $(BUILD)/obj/jobs_file.o

$(BUILD)/libphase.a: $(LIBRARY_OBJECTS) $(LIBRARY_SHARED_OBJECTS)
	$(LD) -r -o $(BUILD)/obj/jobs_file.o $(JOBS_FILE_OBJECTS)
	{ $(NM) -Pu $(BUILD)/obj/jobs_file.o; echo; $(NM) -Pg --defined-only $^; } | \
		awk '!NF { past = 1 } !past { used[$$1] } past && $$1 in used && $$1 !~ /^phase_/ \
			{ print $$1, "phase__" $$1 }' >$(BUILD)/obj/shared-names
	$(LD) -r --gc-sections --gc-keep-exported $$(awk '{ print "-u", $$1 }' $(BUILD)/obj/shared-names) \
		-o $(BUILD)/obj/libphase.o $(filter-out $(JOBS_FILE_OBJECTS),$^)
	for member in $(MEMBERS); do $(OBJCOPY) --redefine-syms=$(BUILD)/obj/shared-names \
		--wildcard --keep-global-symbol='phase_*' --keep-global-symbol='__x86.*' $$member || exit; done
	$(AR) rcs $@ $(MEMBERS)

$(BUILD)/$(SONAME): LINK_AS = -shared -Wl,-soname,$(SONAME)
$(BUILD)/$(SONAME): $(LIBRARY_OBJECTS) $(LIBRARY_SHARED_OBJECTS)
	$(LINK) -lprotobuf-c -lyaml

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

# ---- Installing: docs/install.md ----

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
# systemd searches lib/ under the system's two prefixes, but share/ under ~/.local and the like.
SYSTEM_PREFIX = $(filter /usr /usr/local,$(PREFIX:/=))
USER_UNIT_DIR ?= $(if $(SYSTEM_PREFIX),$(PREFIX)/lib,$(DATADIR))/systemd/user
SYSTEM_UNIT_DIR ?= $(PREFIX)/lib/systemd/system
ZSH_DIR ?= $(DATADIR)/zsh/site-functions

MAN_PAGES := $(addprefix $(BUILD)/,phasectl.1 phased.1 libphase.3 phase-plan.5)

$(MAN_PAGES): $(BUILD)/phasectl $(BUILD)/phased client/include/phase.h $(wildcard docs/*.md docs/*/*)
	docs/man/page.sh $(@F) $(BUILD) $(VERSION) >$@

# What is installed: how, from where and to where. `install` and `uninstall` both read this.
define MANIFEST
$(call $(1),program,$(BUILD)/phased,$(BINDIR)/phased)
$(call $(1),program,$(BUILD)/phasectl,$(BINDIR)/phasectl)
$(call $(1),program,$(BUILD)/phasectl-top,$(BINDIR)/phasectl-top)
$(call $(1),data,$(BUILD)/$(SONAME),$(LIBDIR)/libphase.so.$(VERSION))
$(call $(1),link,libphase.so.$(VERSION),$(LIBDIR)/$(SONAME))
$(call $(1),link,$(SONAME),$(LIBDIR)/libphase.so)
$(call $(1),data,$(BUILD)/libphase.a,$(LIBDIR)/libphase.a)
$(call $(1),template,client/lib/phase.pc.in,$(LIBDIR)/pkgconfig/phase.pc)
$(call $(1),data,client/include/phase.h,$(INCLUDEDIR)/phase.h)
$(call $(1),data,proto/phase.proto,$(DATADIR)/phased/phase.proto)
$(call $(1),template,systemd/phased.service,$(USER_UNIT_DIR)/phased.service)
$(call $(1),template,systemd/phased.socket,$(USER_UNIT_DIR)/phased.socket)
$(call $(1),template,systemd/phased-commands.service,$(USER_UNIT_DIR)/phased-commands.service)
$(call $(1),template,systemd/phased-commands@.service,$(SYSTEM_UNIT_DIR)/phased-commands@.service)
$(call $(1),template,systemd/phased@.service,$(SYSTEM_UNIT_DIR)/phased@.service)
$(call $(1),template,systemd/phased@.socket,$(SYSTEM_UNIT_DIR)/phased@.socket)
$(call $(1),data,$(BUILD)/phasectl.1,$(MANDIR)/man1/phasectl.1)
$(call $(1),data,$(BUILD)/phased.1,$(MANDIR)/man1/phased.1)
$(call $(1),data,$(BUILD)/libphase.3,$(MANDIR)/man3/libphase.3)
$(call $(1),data,$(BUILD)/phase-plan.5,$(MANDIR)/man5/phase-plan.5)
$(call $(1),data,client/completions/phasectl.bash,$(DATADIR)/bash-completion/completions/phasectl)
$(call $(1),data,client/completions/phasectl.zsh,$(ZSH_DIR)/_phasectl)
$(call $(1),data,client/completions/phasectl.fish,$(DATADIR)/fish/vendor_completions.d/phasectl.fish)
endef

place_program = install -D -m 755 $(1) $(2)
place_data = install -D -m 644 $(1) $(2)
place_link = ln -sf $(1) $(2)
place_template = sed $(foreach name,PREFIX BINDIR LIBDIR INCLUDEDIR DATADIR VERSION,\
	-e 's|@$(name)@|$($(name))|') $(1) | $(call place_data,/dev/stdin,$(2))
place = $(call place_$(1),$(2),'$(DESTDIR)$(3)')
remove = rm -f '$(DESTDIR)$(3)'

REFRESH_LIBRARIES = $(if $(DESTDIR),,$(if $(filter 0,$(shell id -u)),PATH="$$PATH:/sbin" ldconfig))
# These end up in units and in phase.pc, where anything else would be misread.
CHECK_PLACES = @for place in '$(PREFIX)' '$(BINDIR)' '$(LIBDIR)' '$(INCLUDEDIR)' '$(DATADIR)'; do \
	case $$place in [!/]* | *[[:space:]\|\&\\%\#\"]*) echo "cannot install in $$place:" \
	'it must be an absolute path with no space and none of | & \ % \# "' >&2; exit 1;; esac; done

install: all $(MAN_PAGES)
	$(CHECK_PLACES)
	$(call MANIFEST,place)
	$(REFRESH_LIBRARIES)

uninstall:
	$(call MANIFEST,remove)
	rmdir '$(DESTDIR)$(DATADIR)/phased' 2>/dev/null || true
	$(REFRESH_LIBRARIES)

# In a copy, because debhelper writes all over its source tree and beside it.
deb: | $(filter deps,$(MAKECMDGOALS))
	rm -rf $(BUILD)/deb $(BUILD)/*.deb
	mkdir -p $(BUILD)/deb/phased
	cp -R Makefile README.md client common daemon debian docs proto systemd tests $(BUILD)/deb/phased
	cd $(BUILD)/deb/phased && env -u MAKEFLAGS -u BUILD dpkg-buildpackage --build=binary --no-sign
	mv $(BUILD)/deb/*.deb $(BUILD)

# ---- Debian's packages: `deps` installs those of the goals beside it ----

PACKAGES := gcc libc6-dev libprotobuf-c-dev protobuf-c-compiler libjansson-dev libsqlite3-dev libsystemd-dev
PACKAGES += libcsv-dev libncurses-dev libyaml-dev lowdown
PACKAGES_deb := build-essential debhelper

include $(sort $(wildcard tests/*.mk tests/*/*.mk))

deps:
	@tests/install-packages.sh $(PACKAGES) $(foreach goal,$(MAKECMDGOALS),$(PACKAGES_$(goal)))

# Everything that is built needs the generated code, so this puts `deps` first under -j too.
$(GENERATED) $(GENERATED:.h=.c): | $(filter deps,$(MAKECMDGOALS))

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
