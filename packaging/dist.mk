# make dist: a static binary for each kind of device, and the release archives.
DIST_ARCHS ?= arm64 arm x86_64
VERSION := $(shell sed -n 's/^.define VERSION "\(.*\)"/\1/p' daemon/main.c)

debian_arch = $(patsubst x86_64,amd64,$(patsubst arm,armhf,$(1)))
triplet = $(patsubst %,%-linux-gnu$(if $(filter arm,$(1)),eabihf),$(subst arm64,aarch64,$(1)))
archive = $(BUILD)/dist/memtraced-$(VERSION)-$(1).tar.gz
sysroot = $(BUILD)/sysroot/$(1)
cross_cc = $(CLANG) --no-default-config --target=$(call triplet,$(1)) --sysroot=$(call sysroot,$(1))

# All that ends up inside a binary. An archive carries the licence of each.
STATIC_PACKAGES := libc6-dev libgcc-12-dev libbpf-dev libelf-dev libdw-dev zlib1g-dev liblzma-dev \
	libbz2-dev libzstd-dev libcapstone-dev libjansson-dev libiberty-dev libstb-dev libncurses-dev \
	libprotobuf-c-dev libminizip-dev libunistring-dev
# Segments are aligned for pages of up to 64 KiB.
STATIC_LINK := -static -s $(LLD) -Wl,--gc-sections,--icf=safe,--build-id,-z,max-page-size=65536

.PHONY: dist FORCE
dist: $(BUILD)/dist/SHA256SUMS

# It depends on this file for the list of packages.
$(BUILD)/sysroot/%/unpacked: packaging/dist.mk
	$(call say,GET)
	$(Q)scripts/debian-unpack bookworm $(call debian_arch,$*) $(@D) $(STATIC_PACKAGES) libstdc++-12-dev
	@touch $@

$(BUILD)/cross/%/memtraced: $(BUILD)/sysroot/%/unpacked FORCE
	$(Q)$(MAKE) --no-print-directory all BUILD=$(@D) CC='$(call cross_cc,$*)' MACHINE=$(call triplet,$*) \
		CFLAGS='-O2 -ffunction-sections -fdata-sections' LDFLAGS='$(STATIC_LINK)' \
		LIBIBERTY=-liberty LDLIBS='-lbz2 -lzstd'

$(BUILD)/dist/%/memtraced: $(BUILD)/cross/%/memtraced
	$(Q)install -D $< $@

$(call archive,%): $(BUILD)/dist/%/memtraced packaging/archive \
		$(wildcard docs/* packaging/memtraced* scripts/memtraced-adb *.md)
	$(call say,TAR)
	$(Q)packaging/archive $@ $< $(call sysroot,$*) $(STATIC_PACKAGES)

$(BUILD)/dist/SHA256SUMS: $(foreach arch,$(DIST_ARCHS),$(call archive,$(arch)))
	$(Q)cd $(@D) && sha256sum $(^F) >$(@F)
