# make fuzz [FUZZERS=NAME] [FUZZ_SECONDS=N] runs libFuzzer on each tests/fuzz/NAME.c, starting from
# tests/fuzz/inputs/NAME. Copy what it finds there: the unit tests replay all of those.
.PHONY: fuzz fuzz-replay
FUZZERS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_SECONDS ?= 180
# An empty stb_ds array is NULL plus 0, and its strings lie past the end of a short array.
FUZZED := BUILD=$(BUILD)/fuzzed CC=$(CLANG) MACHINE=$(MACHINE) FUZZ_DRIVER=-fsanitize=fuzzer \
	STB_FLAGS=-fno-sanitize=bounds CFLAGS='-O1 -g -fsanitize=fuzzer-no-link,address,undefined \
	-fno-sanitize=pointer-overflow -fno-sanitize-recover=all'
$(BUILD)/daemon/base/containers.o: override CFLAGS += $(STB_FLAGS)
FUZZ_DRIVER := $(BUILD)/tests/fuzz/tools/replay.o
-include $(FUZZERS:%=$(BUILD)/tests/fuzz/%.d)

$(BUILD)/fuzz-%: $(BUILD)/tests/fuzz/%.o $(filter %.o,$(FUZZ_DRIVER)) $(LIBRARY_OBJECTS)
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(filter -%,$(FUZZ_DRIVER)) -pthread -o $@ $^ $(LIBS)

fuzz:
	$(Q)$(MAKE) --no-print-directory $(FUZZED) $(FUZZERS:%=$(BUILD)/fuzzed/fuzz-%)
	$(Q)for name in $(FUZZERS); do corpus=$(BUILD)/fuzzed/corpus/$$name; mkdir -p $$corpus; \
		$(BUILD)/fuzzed/fuzz-$$name -max_total_time=$(FUZZ_SECONDS) -timeout=10 -max_len=20000 \
			-entropic_scale_per_exec_time=1 -close_fd_mask=3 -artifact_prefix=$(BUILD)/fuzzed/$$name- $$corpus \
			tests/fuzz/inputs/$$name || exit; \
	done

unit-test: fuzz-replay
fuzz-replay: sanitized
	$(Q)$(MAKE) --no-print-directory $(SANITIZED) $(FUZZERS:%=$(BUILD)/sanitized/fuzz-%)
	$(Q)for name in $(FUZZERS); do log=$(BUILD)/sanitized/fuzz-$$name.log; \
		timeout 60 $(BUILD)/sanitized/fuzz-$$name tests/fuzz/inputs/$$name/* >/dev/null 2>$$log || \
			{ tail -n 60 $$log; exit 1; }; \
	done
