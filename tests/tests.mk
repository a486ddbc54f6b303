# Tests, linters and benchmarks. Included by the Makefile.
.PHONY: test unit-test live-test slow-test workloads lint format bench

LIBRARY_OBJECTS := $(filter-out %/main.o,$(OBJECTS))

# --- Programs for the live tests to trace: optimized, and without frame pointers.
WORKLOAD_FLAGS := -Wl,--build-id -O2 -g -fomit-frame-pointer -fno-builtin -D_GNU_SOURCE -pthread $(WARNINGS)
WORKLOADS := $(patsubst tests/workloads/%,%,$(basename $(wildcard tests/workloads/*.c*)))
PLUGINS := $(patsubst tests/workloads/%.c,%.so,$(wildcard tests/workloads/libraries/*.c))

define workload_rules
$(BUILD)/workloads/$(1)/%: tests/workloads/%.c tests/workloads/workload.h
	$$(call say,CC)
	@mkdir -p $$(@D)
	$(Q)$(2) -std=gnu23 $(WORKLOAD_FLAGS) -o $$@ $$<
$(BUILD)/workloads/$(1)/%: tests/workloads/%.cc tests/workloads/workload.h
	$$(call say,CXX)
	@mkdir -p $$(@D)
	$(Q)$(2) -std=gnu++23 $(WORKLOAD_FLAGS) -o $$@ $$< -lstdc++
$(BUILD)/workloads/$(1)/%.so: tests/workloads/%.c tests/workloads/workload.h
	$$(call say,CC)
	@mkdir -p $$(@D)
	$(Q)$(2) -std=gnu23 $(WORKLOAD_FLAGS) -fPIC -shared -Wl,-soname,$$(@F) -o $$@ $$<
endef
$(eval $(call workload_rules,64,$(CC) -m64))
$(eval $(call workload_rules,32,$(CC_32)))
$(eval $(call workload_rules,static,$(CC) -static))

# A dynamic loader depends on no library, and that of Android 6 has no soname.
$(BUILD)/workloads/32/libraries/linker.so: tests/workloads/libraries/linker.c
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC_32) -std=gnu23 $(WORKLOAD_FLAGS) -fPIC -shared -nostdlib -o $@ $<

workloads: $(foreach bits,64 32,$(addprefix $(BUILD)/workloads/$(bits)/,$(WORKLOADS) $(PLUGINS))) \
	$(BUILD)/workloads/static/counting $(BUILD)/examples/gallery $(BUILD)/examples/wallpapers

# --- The real ART, from Debian.
RUNTIMES := $(foreach version,11 10 14,$(foreach arch,amd64 i386,$(BUILD)/art/$(version)-$(arch)/run))
JNI_INCLUDE = $(dir $(realpath $(shell command -v javac)))../include
.PHONY: runtimes
runtimes: $(RUNTIMES)

ART_CC := $(CC)
$(BUILD)/art/%-i386/run: ART_CC := $(CC_32)
$(BUILD)/art/%/run: $(shell find tests/art -type f)
	$(call say,ART)
	$(Q)CC='$(ART_CC)' tests/art/build $(BUILD)/art $(subst -, ,$*)

# --- Unpacked and not installed, since the package would start a server.
$(BUILD)/promtool:
	$(call say,GET)
	$(Q)folder=$$(mktemp -d) && (cd $$folder && apt-get -qq -o APT::Sandbox::User=root download prometheus) && \
		dpkg-deb --fsys-tarfile $$folder/*.deb | tar -xO ./usr/bin/promtool >$@ && chmod +x $@; \
		status=$$?; rm -r $$folder; exit $$status

# --- Unit tests, built twice: as released, and with everything under ASan and UBSan.
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/*.c))
SANITIZED := BUILD=$(BUILD)/sanitized \
	CFLAGS='-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all'
# stb_ds's hash shifts bytes into the sign bit.
$(BUILD)/daemon/base/containers.o: COMPILE += $(if $(findstring sanitize,$(CFLAGS)),-fwrapv)
-include $(UNIT_OBJECTS:.o=.d)

$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(LIBRARY_OBJECTS)
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) -pthread -o $@ $^ $(LIBS) -lcriterion

.PHONY: sanitized
sanitized:
	$(Q)$(MAKE) --no-print-directory $(SANITIZED) $(BUILD)/sanitized/memtraced \
		$(BUILD)/sanitized/unit-tests

ARM_SAMPLERS := $(BUILD)/sampler/for-aarch64-linux-gnu.so $(BUILD)/sampler/for-arm-linux-gnueabihf.so
unit-test: $(BUILD)/unit-tests sanitized
	$(BUILD)/unit-tests --timeout 120
	$(BUILD)/sanitized/unit-tests --timeout 120

# These mostly wait, and would take scripts/test past its 15 minutes.
SLOW_SUITES := tests/live/adb.bats tests/live/predict.bats
live-test: SUITES = $(filter-out $(SLOW_SUITES),$(sort $(wildcard tests/live/*.bats)))
slow-test: SUITES = $(SLOW_SUITES)
live-test slow-test: $(BUILD)/memtraced sanitized workloads runtimes $(BUILD)/promtool $(ARM_SAMPLERS)
	BUILD=$(abspath $(BUILD)) bats --timing --print-output-on-failure \
		--setup-suite-file tests/live/setup_suite.bash $(SUITES)

test: unit-test
	$(Q)$(MAKE) --no-print-directory live-test slow-test guest-test

# --- Linters
C_FILES := $(shell find bpf daemon examples sampler include tests -name '*.[ch]' -o -name '*.cc')
JAVA_FILES := $(shell find tests -name '*.java')
SHELL_FILES := .ci/run $(shell grep -rlE '^(#!.*(sh|bats)$$|# shellcheck shell)' packaging scripts tests)
TIDIED := $(patsubst %,$(BUILD)/tidied/%.ok,$(filter-out %.h,$(C_FILES)))
tidy_flags = $(if $(filter bpf/%,$(1)),$(BPF_COMPILE) -D__TARGET_ARCH_$(BPF_ARCH),\
	$(if $(filter %.cc,$(1)),-std=gnu++23 -I$(dir $(1))include,\
	$(if $(filter sampler/%,$(1)),$(SAMPLER_COMPILE),$(COMPILE)))) \
	$(if $(filter tests/art/%,$(1)),-isystem $(JNI_INCLUDE) -isystem $(JNI_INCLUDE)/linux \
	-DART_VERSION=14 -DANDROID=7 -Wno-unused-parameter)

# A third of the analyzer's usual budget for each function, or CI would not end in time.
ANALYZER := -Xclang -analyzer-config -Xclang max-nodes=75000
# It does not know C23's va_start, and would take each list for uninitialized.
ANALYZER += -D__builtin_c23_va_start=__builtin_va_start
$(BUILD)/tidied/%.ok: % $(filter %.h,$(C_FILES)) .clang-tidy | $(GENERATED)
	$(call say,TIDY)
	@mkdir -p $(@D)
	$(Q)clang-tidy-22 --quiet $< -- $(call tidy_flags,$<) $(ANALYZER) 2>/dev/null
	@touch $@

lint: $(TIDIED)
	$(Q)clang-format-22 --dry-run --Werror $(C_FILES) $(JAVA_FILES)
	$(Q)shellcheck --external-sources $(SHELL_FILES)

format:
	$(Q)clang-format-22 -i $(C_FILES) $(JAVA_FILES)

# --- Benchmarks
$(BUILD)/tests/bench/pairs: tests/bench/pairs.c tests/workloads/workload.h
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) -std=gnu23 $(WORKLOAD_FLAGS) -fno-omit-frame-pointer -o $@ $<

BENCH_TOOLS := $(BUILD)/tests/bench/empty_probes $(BUILD)/tests/bench/long_trace
$(BENCH_TOOLS): %: %.o $(LIBRARY_OBJECTS)
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) -pthread -o $@ $^ $(LIBS)

BENCHMARKS ?= heap space art daemon analysis sampler commands
bench: $(BUILD)/memtraced $(BUILD)/tests/bench/pairs $(BENCH_TOOLS) workloads \
		$(BUILD)/art/11-amd64/run
	$(Q)missed=0; for name in $(BENCHMARKS); do BUILD=$(BUILD) tests/bench/$$name || missed=1; done; \
		exit $$missed
