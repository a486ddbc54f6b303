# make stress [STRESS_SEED=N] and make soak [SOAK_MINUTES=N]. Both need root, and are too slow for CI.
.PHONY: stress soak
stress: $(BUILD)/memtraced workloads $(BUILD)/art/11-amd64/run
	BUILD=$(abspath $(BUILD)) bats --timing --print-output-on-failure tests/stress

soak: $(BUILD)/memtraced workloads
	BUILD=$(BUILD) tests/stress/soak
