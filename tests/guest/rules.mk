# Debian's kernels under QEMU, with the static binaries. A guest is named ARCH-KERNEL.
.PHONY: guests guest-test
GUESTS ?= arm64-5.10 arm64-6.1 arm64-6.12 arm64-16k arm64-mte x86_64-5.10

kernel_arm64-5.10 := bullseye arm64 linux-image-arm64
kernel_arm64-6.1 := bookworm arm64 linux-image-arm64
kernel_arm64-6.12 := trixie arm64 linux-image-arm64
kernel_arm64-16k := trixie arm64 linux-image-arm64-16k
kernel_arm64-mte := $(kernel_arm64-6.12)
kernel_x86_64-5.10 := bullseye amd64 linux-image-amd64

$(BUILD)/guest/%/vmlinuz:
	$(call say,GET)
	$(Q)scripts/debian-unpack --kernel $(wordlist 1,2,$(kernel_$*)) $(@D) $(word 3,$(kernel_$*))

# Return addresses are signed wherever the CPU can. 32-bit programs come as ARM code with DWARF, and
# as Thumb code with only .ARM.exidx, which is what Android's libraries have.
GUEST_FLAGS := $(LLD) -fno-optimize-sibling-calls
GUEST_CC_arm64 := $(call cross_cc,arm64) $(GUEST_FLAGS) -mbranch-protection=standard
GUEST_CC_arm := $(call cross_cc,arm) $(GUEST_FLAGS) -marm
GUEST_CC_thumb := $(call cross_cc,arm) $(GUEST_FLAGS) -mthumb -funwind-tables -Wl,--strip-debug
$(foreach kind,arm64 arm thumb,$(eval $(call workload_rules,$(kind),$(GUEST_CC_$(kind)))))

GUEST_WORKLOADS := counting stacks spaces watched bitmaps operators surroundings inlined_art tagged \
	libraries/tagging.so libraries/mte_allocator.so
guest_workloads = $(foreach kind,$(1),$(GUEST_WORKLOADS:%=$(BUILD)/workloads/$(kind)/%))
$(call guest_workloads,arm64) $(BUILD)/art/11-arm64/run: | $(call sysroot,arm64)/unpacked
$(call guest_workloads,arm thumb) $(BUILD)/art/11-armhf/run: | $(call sysroot,arm)/unpacked
$(BUILD)/art/11-arm64/run: ART_CC := $(GUEST_CC_arm64)
$(BUILD)/art/11-armhf/run: ART_CC := $(GUEST_CC_thumb)

# The stand-in for libhwui, for a process that has ART too.
$(BUILD)/workloads/thumb/libraries/hwui.so: tests/workloads/bitmaps.cc | $(call sysroot,arm)/unpacked
	$(call say,CXX)
	@mkdir -p $(@D)
	$(Q)$(GUEST_CC_thumb) -std=gnu++23 $(WORKLOAD_FLAGS) -fPIC -shared -Dmain=unused_main -o $@ $< -lstdc++

$(BUILD)/guest/tools-%/unpacked:
	$(call say,GET)
	$(Q)scripts/debian-unpack bookworm $(call debian_arch,$*) $(@D) busybox-static libclang-rt-14-dev
	@touch $@

$(BUILD)/guest/arm64.cpio: $(call guest_workloads,arm64 arm thumb) $(call archive,arm) \
	$(BUILD)/workloads/thumb/libraries/hwui.so $(BUILD)/art/11-arm64/run $(BUILD)/art/11-armhf/run
$(BUILD)/guest/x86_64.cpio: $(call guest_workloads,64 32) $(BUILD)/art/11-amd64/run
$(BUILD)/guest/%.cpio: $(call archive,%) $(BUILD)/guest/tools-%/unpacked \
		tests/guest/initramfs $(wildcard tests/guest/root/*)
	$(call say,CPIO)
	$(Q)tests/guest/initramfs $(BUILD) $* >$@

guests: $(foreach guest,$(GUESTS),$(BUILD)/guest/$(guest)/vmlinuz \
	$(BUILD)/guest/$(firstword $(subst -, ,$(guest))).cpio)

guest-test: $(GUESTS:%=guest-test-%) dist $(BUILD)/memtraced
	BUILD=$(abspath $(BUILD)) bats --timing --print-output-on-failure tests/dist

suites_arm64-5.10 := any arm64 art arm lesser
suites_arm64-6.1 := any arm64 art arm
suites_arm64-6.12 := any arm64 art arm
# Neither ART 11 nor a 32-bit ARM program runs on 16 KiB pages.
suites_arm64-16k := any arm64
# LLVM 14's Scudo aborts on a CPU with MTE, so the other suites cannot run there.
suites_arm64-mte := mte
suites_x86_64-5.10 := any art lesser

guest-test-%: guests $(BUILD)/memtraced
	GUEST=$* BUILD=$(abspath $(BUILD)) bats --timing --print-output-on-failure \
		$(patsubst %,tests/guest/%.bats,$(suites_$*))
