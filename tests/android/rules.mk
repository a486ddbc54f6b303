# make android-test ANDROID_SYSTEM=DIRECTORY: the main job on a device's own linker and libc.
# DIRECTORY is laid out as `adb pull /system` leaves it. x86 runs in a chroot, and ARM in a guest.
.PHONY: android-test
ANDROID_KERNEL ?= arm64-6.12

ifeq ($(ANDROID_SYSTEM),)
android-test:
	@echo "android-test: skipped, since ANDROID_SYSTEM names no directory of Android system files"
else
ANDROID_ARCH := $(shell tests/android/system-files $(ANDROID_SYSTEM) arch)
$(if $(ANDROID_ARCH),,$(error cannot use ANDROID_SYSTEM=$(ANDROID_SYSTEM)))
ANDROID_GUEST := $(if $(filter arm64,$(ANDROID_ARCH)),$(ANDROID_KERNEL),x86_64-chroot)

android_cc_x86_64 = CC_64='$(CLANG) -m64' CC_32='$(CC_32)'
android_cc_arm64 = CC_64='$(GUEST_CC_arm64) -mno-outline-atomics' CC_32='$(GUEST_CC_thumb)'
android_needs_arm64 := $(call sysroot,arm)/unpacked $(BUILD)/guest/$(ANDROID_KERNEL)/vmlinuz

android-test: $(BUILD)/memtraced $(BUILD)/dist/$(ANDROID_ARCH)/memtraced \
		$(BUILD)/guest/tools-$(ANDROID_ARCH)/unpacked $(android_needs_$(ANDROID_ARCH))
	$(call say,CPIO)
	$(Q)$(android_cc_$(ANDROID_ARCH)) CFLAGS='-std=gnu23 $(WORKLOAD_FLAGS) $(LLD)' \
		tests/android/initramfs $(BUILD) $(ANDROID_SYSTEM) >$(BUILD)/guest/android.cpio
	GUEST=$(ANDROID_GUEST) INITRAMFS=$(abspath $(BUILD))/guest/android.cpio BUILD=$(abspath $(BUILD)) \
		bats --timing --print-output-on-failure --setup-suite-file tests/guest/setup_suite.bash \
		$(BATS_FLAGS) tests/android
endif
