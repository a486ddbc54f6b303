# make            build/memtraced
# make dist       static binaries and release archives, in build/dist
# make test       unit and live tests (root); make lint; make bench; make install
BUILD ?= build
PREFIX ?= /usr/local
CLANG ?= clang-22
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool)
CFLAGS ?= -O2 -g
# The HTML report carries d3 inside it.
D3_SCRIPT ?= /usr/share/javascript/d3/d3.min.js
D3_LICENCE ?= /usr/share/doc/libjs-d3/copyright
Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-5s %s\n' $(1) $@)

# A recipe expands this, so that a goal which compiles nothing needs no compiler.
IS_COMPILER_SUPPORTED := $(shell echo __clang_major__ __GNUC__ | $(CC) -E -P - 2>/dev/null | \
	awk 'NF { print ($$1 + 0 ? $$1 >= 22 : $$2 >= 16) ? "yes" : "" }')
check_compiler = $(if $(IS_COMPILER_SUPPORTED),,$(error memtraced is C23 and needs GCC 16 or later, \
	which "$(CC)" is not: name one with CC=PATH))

MACHINE := $(shell $(CC) -dumpmachine 2>/dev/null)
MULTIARCH_64 := $(if $(filter x86_64%,$(MACHINE)),x86_64,aarch64)-linux-gnu
MULTIARCH_32 := $(if $(filter x86_64%,$(MACHINE)),i386-linux-gnu,arm-linux-gnueabihf)
# GCC 16 may come without a 32-bit libgcc.
CC_32 := $(CLANG) -m32
LLD := -fuse-ld=lld-22
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2
COMPILE := -std=gnu23 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -pthread $(WARNINGS) \
	-Idaemon -Iinclude -isystem $(BUILD)/bpf -isystem $(BUILD)/generated \
	--embed-dir=$(BUILD)/sampler -DMULTIARCH_32='"$(MULTIARCH_32)"' \
	-DMULTIARCH_64='"$(MULTIARCH_64)"' -DD3_SCRIPT='"$(D3_SCRIPT)"' -DD3_LICENCE='"$(D3_LICENCE)"'
# By path, since a compiler may have a libiberty of its own, which -liberty would find first.
LIBIBERTY ?= /usr/lib/$(MULTIARCH_64)/libiberty.a
LIBS := -lbpf -ldw -lelf -lcapstone -lncursesw -ltinfo -lprotobuf-c -ljansson -lunistring \
	$(LIBIBERTY) -lminizip -llzma -lzstd -lz -lm

BPF_ARCH := $(if $(filter x86_64%,$(MACHINE)),x86,arm64)
# From v3 on, clang emits atomic instructions that kernels before Linux 5.12 reject.
BPF_COMPILE := -target bpf -mcpu=v2 -std=gnu23 -O2 -g $(WARNINGS) -Iinclude \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu

SOURCES := $(wildcard daemon/*.c daemon/*/*.c)
SCHEMA_SOURCES := $(wildcard daemon/*/*.proto)
SCHEMAS := $(patsubst %.proto,$(BUILD)/generated/%.pb-c,$(notdir $(SCHEMA_SOURCES)))
vpath %.proto $(sort $(dir $(SCHEMA_SOURCES)))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(SCHEMAS:=.o)
BPF_SOURCES := $(wildcard bpf/*.bpf.c)
SKELETON := $(BUILD)/bpf/capture.skel.h
GENERATED := $(SKELETON) $(BUILD)/generated/builtin_terminfo.h $(SCHEMAS:=.h)

.PHONY: all install uninstall clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/memtraced
	@:

$(BUILD)/memtraced: $(OBJECTS)
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ $(LIBS) $(LDLIBS)

$(BUILD)/%.o: %.c | $(GENERATED)
	$(check_compiler)
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) $(COMPILE) $(CFLAGS) -MD -MP -c -o $@ $<

define bpf_rules
$(BUILD)/bpf/$(1)/%.o: bpf/%.bpf.c $(wildcard bpf/*.h include/*.h)
	$$(check_compiler)
	$$(call say,BPF)
	@mkdir -p $$(@D)
	$(Q)$(CLANG) $(BPF_COMPILE) -D__TARGET_ARCH_$(1) -c -o $$@ $$<

$(BUILD)/bpf/$(1).o: $(BPF_SOURCES:bpf/%.bpf.c=$(BUILD)/bpf/$(1)/%.o)
	$$(call say,LINK)
	$(Q)$(BPFTOOL) gen object $$@ $$^
endef
$(foreach arch,x86 arm64,$(eval $(call bpf_rules,$(arch))))

$(SKELETON): $(BUILD)/bpf/$(BPF_ARCH).o
	$(call say,SKEL)
	$(Q)$(BPFTOOL) gen skeleton $< name capture_bpf >$@

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: %.proto
	$(check_compiler)
	$(call say,PROTO)
	@mkdir -p $(@D)
	$(Q)protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c
	$(call say,CC)
	$(Q)$(CC) $(CFLAGS) -c -o $@ $<

# It needs nothing of a C library, so clang builds it for any machine.
SAMPLER_COMPILE := -std=gnu23 -O2 -fPIC -ffreestanding -fno-stack-protector -fvisibility=hidden \
	-fomit-frame-pointer -fasynchronous-unwind-tables $(WARNINGS) -Iinclude
SAMPLER_FLAGS_i386-linux-gnu := -march=i686
SAMPLER_FLAGS_aarch64-linux-gnu := -mno-outline-atomics
SAMPLER_FLAGS_arm-linux-gnueabihf := -march=armv7-a -marm
SAMPLER_SOURCES := $(wildcard sampler/*.c)

$(BUILD)/sampler/for-%.so: $(SAMPLER_SOURCES) $(wildcard sampler/*.h include/*.h)
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CLANG) -target $* $(SAMPLER_COMPILE) $(SAMPLER_FLAGS_$*) -shared -nostdlib $(LLD) -s \
		-Wl,-soname,libmemtraced.so,--hash-style=both,--build-id,-z,now,-z,max-page-size=16384 \
		-o $@ $(SAMPLER_SOURCES)

$(BUILD)/sampler/32/libmemtraced.so: $(BUILD)/sampler/for-$(MULTIARCH_32).so
$(BUILD)/sampler/64/libmemtraced.so: $(BUILD)/sampler/for-$(MULTIARCH_64).so
$(BUILD)/sampler/%/libmemtraced.so:
	$(Q)install -D -m 644 $^ $@

$(BUILD)/daemon/capture/sampler_files.o: $(foreach bits,32 64,$(BUILD)/sampler/$(bits)/libmemtraced.so)

$(BUILD)/generated/builtin_terminfo.h: daemon/top/builtin.terminfo
	$(call say,TIC)
	@mkdir -p $(@D)
	$(Q)tic -I -Q2 -q -0 $< | sed -n 's/^b64:.*/#define BUILTIN_TERMINFO "&"/p' | grep . >$@

$(BUILD)/examples/wallpapers: override CC := $(CC_32)
$(BUILD)/examples/%: examples/%.c
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) -std=gnu23 -O2 -g -D_GNU_SOURCE $(WARNINGS) -o $@ $<

BINARY ?= $(BUILD)/memtraced
TO := $(DESTDIR)$(PREFIX)
COMPLETIONS := $(TO)/share/bash-completion/completions

install: $(BINARY)
	install -D -m 755 -t $(TO)/bin $< scripts/memtraced-adb
	install -D -m 644 docs/memtraced.1 $(TO)/share/man/man1/memtraced.1
	install -D -m 644 packaging/memtraced.bash $(COMPLETIONS)/memtraced
	ln -sf memtraced $(COMPLETIONS)/memtraced-adb
	sed 's|@BINDIR@|$(PREFIX)/bin|' packaging/memtraced.service | \
		install -D -m 644 /dev/stdin $(TO)/lib/systemd/system/memtraced.service

uninstall:
	rm -f $(foreach name,memtraced memtraced-adb,$(TO)/bin/$(name) $(COMPLETIONS)/$(name)) \
		$(TO)/share/man/man1/memtraced.1 $(TO)/lib/systemd/system/memtraced.service

clean:
	rm -rf $(BUILD)

include packaging/dist.mk tests/tests.mk $(wildcard tests/*/rules.mk)
-include $(OBJECTS:.o=.d)
