# The encoder for pprof's messages.

GENERATED += $(BUILD)/gen/pprof.pb-c.h
SOURCES   += $(BUILD)/gen/pprof.pb-c.c

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: user/output/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<
