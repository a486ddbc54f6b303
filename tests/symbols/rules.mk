# Prints what the symbolizer makes of addresses, for tests/live/debug_info.bats.
$(BUILD)/tests/symbols/symbolize: %: %.o $(LIBRARY_OBJECTS)
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) -pthread -o $@ $^ $(LIBS)

-include $(BUILD)/tests/symbols/symbolize.d
live-test: $(BUILD)/tests/symbols/symbolize
