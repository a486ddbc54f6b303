# A JVM's heap to dump, and VisualVM's reader to compare with. Only its one jar is wanted.
$(BUILD)/hprof/visualvm.jar:
	$(call say,GET)
	@mkdir -p $(@D)
	$(Q)cd $(@D) && apt-get -qq -o APT::Sandbox::User=root download visualvm && \
		dpkg-deb --fsys-tarfile visualvm_*.deb | tar -xO --wildcards '*/modules/*-jfluid-heap.jar' >$(@F) && \
		rm visualvm_*.deb

$(BUILD)/hprof/Heaps.class: $(wildcard tests/hprof/*.java) tests/art/library/android/app/Activity.java \
		$(BUILD)/hprof/visualvm.jar
	$(call say,JAVAC)
	$(Q)javac -cp $(@D)/visualvm.jar -d $(@D) $(filter %.java,$^)

workloads: $(BUILD)/hprof/Heaps.class
BENCHMARKS += hprof
