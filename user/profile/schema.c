/* A field's place in its list names it in saved files, so add new fields at the end. */
#include "profile/schema.h"

#include <linux/perf_event.h>

#define FIELD(member, ...)                                                                         \
	{                                                                                          \
		.name = #member, .offset = offsetof(ROW, member),                                  \
		.width = sizeof(((ROW *)0)->member), __VA_ARGS__                                   \
	}
#define KEY .is_key = true
#define DELTA .coding = CODING_DELTA
#define DISTANCE .coding = CODING_DISTANCE
#define BELOW(bound) .limit = (bound)
#define BOOLEAN BELOW(2)
#define ID(table) .kind = FIELD_ID, .target = TABLE_##table
#define OPTIONAL_ID(table) .kind = FIELD_OPTIONAL_ID, .target = TABLE_##table
#define RANGE(table) .kind = FIELD_RANGE, .target = TABLE_##table, DELTA
#define STRING ID(STRINGS)

#define ROW struct run
static const struct field_schema runs[] = {
	FIELD(started_unix_ns),
	FIELD(duration_ns),
	FIELD(command, STRING),
	FIELD(machine),
	FIELD(method, BELOW(METHOD_FOLDED + 1)),
	FIELD(branch_source, BELOW(BRANCH_SOURCE_EMULATED + 1)),
	FIELD(ran_to_end, BOOLEAN),
};
#undef ROW

#define ROW struct profile_event
static const struct field_schema events[] = {
	FIELD(name, STRING, KEY),
	FIELD(flags),
	FIELD(frequency_hz),
	FIELD(period),
};
#undef ROW

#define ROW struct loss
static const struct field_schema losses[] = {
	FIELD(reason, STRING, KEY),
	FIELD(count),
};
#undef ROW

#define ROW struct fact
static const struct field_schema facts[] = {
	FIELD(name, STRING, KEY),
	FIELD(value, STRING, KEY),
};
#undef ROW

#define ROW struct thread
static const struct field_schema threads[] = {
	FIELD(pid, KEY, DELTA),
	FIELD(tid, KEY, DELTA),
	FIELD(comm, STRING, KEY),
};
#undef ROW

#define ROW struct profile_object
static const struct field_schema objects[] = {
	FIELD(name, STRING, KEY),
	FIELD(path, STRING, KEY),
	FIELD(build_id, STRING, KEY),
	FIELD(mtime_ns, KEY),
	FIELD(load_base, KEY),
	FIELD(code_base),
	FIELD(kind, KEY, BELOW(OBJECT_UNKNOWN + 1)),
	FIELD(is_missing, KEY, BOOLEAN),
	FIELD(is_32_bit, KEY, BOOLEAN),
};
#undef ROW

#define ROW struct function
static const struct field_schema functions[] = {
	FIELD(name, STRING, KEY, DELTA),
	FIELD(object, ID(OBJECTS), KEY),
	FIELD(is_unnamed, BOOLEAN),
};
#undef ROW

#define ROW struct frame
static const struct field_schema frames[] = {
	FIELD(function, ID(FUNCTIONS), KEY, DELTA),
	FIELD(file, STRING, KEY),
	FIELD(line, KEY, DELTA),
	FIELD(caller, OPTIONAL_ID(FRAMES), KEY, DELTA),
};
#undef ROW

#define ROW struct location
static const struct field_schema locations[] = {
	FIELD(object, ID(OBJECTS), KEY),
	FIELD(addr, KEY, DELTA),
	FIELD(frame, ID(FRAMES), KEY, DELTA),
	FIELD(symbol_offset),
};
#undef ROW

#define ROW struct stack_node
static const struct field_schema stacks[] = {
	FIELD(parent, OPTIONAL_ID(STACKS), KEY, DISTANCE),
	FIELD(location, ID(LOCATIONS), KEY),
};
#undef ROW

#define ROW struct branch
static const struct field_schema branches[] = {
	FIELD(from, ID(LOCATIONS), KEY, DELTA),
	FIELD(to, ID(LOCATIONS), KEY, DELTA),
	FIELD(type, KEY, BELOW(PERF_BR_MAX)),
	FIELD(page_bits, KEY, BELOW(64)),
};
#undef ROW

static const struct field_schema code_bytes[] = {
	{ .name = "byte", .width = 1 },
};

static const struct field_schema code_locations[] = {
	{ .name = "location", .width = 4, ID(LOCATIONS), DELTA },
};

#define ROW struct code
static const struct field_schema code[] = {
	FIELD(function, ID(FUNCTIONS), KEY, DELTA), FIELD(addr, KEY, DELTA),
	FIELD(first_byte, RANGE(CODE_BYTES)),	    FIELD(size),
	FIELD(first_line, RANGE(CODE_LOCATIONS)),   FIELD(line_count),
	FIELD(first_target, RANGE(CODE_LOCATIONS)), FIELD(target_count),
};
#undef ROW

static const struct field_schema line_hashes[] = {
	{ .name = "hash", .width = 4 },
};

#define ROW struct source_file
static const struct field_schema source_files[] = {
	FIELD(path, STRING, KEY),
	FIELD(first_hash, RANGE(LINE_HASHES)),
	FIELD(line_count),
};
#undef ROW

#define ROW struct data_member
static const struct field_schema data_members[] = {
	FIELD(name, STRING), FIELD(type_name, STRING), FIELD(bit_offset, DELTA), FIELD(bit_size),
	FIELD(depth),
};
#undef ROW

#define ROW struct data_type
static const struct field_schema data_types[] = {
	FIELD(name, STRING, KEY), FIELD(declared_at, STRING, KEY),
	FIELD(size, KEY),	  FIELD(first_member, RANGE(DATA_MEMBERS)),
	FIELD(member_count),	  FIELD(member_hash, KEY),
};
#undef ROW

#define ROW struct access
static const struct field_schema accesses[] = {
	FIELD(instruction, ID(LOCATIONS), KEY),
	FIELD(type, OPTIONAL_ID(DATA_TYPES), KEY),
	FIELD(offset, KEY),
	FIELD(field, STRING, KEY),
	FIELD(variable, STRING, KEY),
	FIELD(region, KEY, BELOW(REGION_COUNT)),
	FIELD(is_store, KEY, BOOLEAN),
	FIELD(outcome, KEY, BELOW(DATA_OUTCOME_COUNT)),
	FIELD(bare_variable, STRING, KEY),
	FIELD(declared_at, STRING, KEY),
};
#undef ROW

#define ROW struct branch_record
static const struct field_schema branch_records[] = {
	FIELD(branch, ID(BRANCHES)),
	FIELD(cycles),
	FIELD(flags),
};
#undef ROW

#define ROW struct sample
static const struct field_schema samples[] = {
	FIELD(time_ns, DELTA),
	FIELD(period),
	FIELD(count),
	FIELD(stack, ID(STACKS), DELTA),
	FIELD(thread, ID(THREADS)),
	FIELD(cpu),
	FIELD(event, ID(EVENTS)),
	FIELD(end, BELOW(STACK_END_COUNT)),
	FIELD(flags),
	FIELD(first_record, RANGE(BRANCH_RECORDS)),
	FIELD(record_count),
	FIELD(trace_tail),
	FIELD(trace_end, BELOW(TRACE_END_COUNT)),
	FIELD(access, OPTIONAL_ID(ACCESSES)),
	FIELD(latency),
};
#undef ROW

_Static_assert(sizeof(struct sample) <= MAX_ROW_SIZE, "the widest row fits a buffer for any");

#define TABLE(array, file_tag, ...)                                                                \
	{                                                                                          \
		.name = #array, .tag = { file_tag }, .offset = offsetof(struct profile, array),    \
		.row_size = sizeof(*((struct profile *)0)->array), .fields = (array),              \
		.field_count = ARRAY_SIZE(array), __VA_ARGS__                                      \
	}

const struct table_schema schema[TABLE_COUNT] = {
	/* The row size is what keeping a string takes besides its bytes. */
	[TABLE_STRINGS] = { .name = "strings", .tag = "STRS", .row_size = 48 },
	[TABLE_RUNS] = TABLE(runs, "RUNS", .life = LIFE_RESTATED),
	[TABLE_EVENTS] = TABLE(events, "EVNT", .life = LIFE_RESTATED),
	[TABLE_LOSSES] = TABLE(losses, "LOSS", .life = LIFE_RESTATED),
	[TABLE_FACTS] = TABLE(facts, "FACT", .life = LIFE_RESTATED),
	[TABLE_THREADS] = TABLE(threads, "THRD"),
	[TABLE_OBJECTS] = TABLE(objects, "OBJS"),
	[TABLE_FUNCTIONS] = TABLE(functions, "FUNC"),
	[TABLE_FRAMES] = TABLE(frames, "FRAM"),
	[TABLE_LOCATIONS] = TABLE(locations, "LOCS", .life = LIFE_REFINED),
	[TABLE_STACKS] = TABLE(stacks, "STAK"),
	[TABLE_BRANCHES] = TABLE(branches, "BRCH"),
	[TABLE_CODE_BYTES] = TABLE(code_bytes, "CBYT", .is_owned = true),
	[TABLE_CODE_LOCATIONS] = TABLE(code_locations, "CLOC", .is_owned = true),
	[TABLE_CODE] = TABLE(code, "CODE"),
	[TABLE_LINE_HASHES] = TABLE(line_hashes, "HASH", .is_owned = true),
	[TABLE_SOURCE_FILES] = TABLE(source_files, "SRCF", .life = LIFE_REFINED),
	[TABLE_DATA_MEMBERS] = TABLE(data_members, "MEMB", .is_owned = true),
	[TABLE_DATA_TYPES] = TABLE(data_types, "TYPE"),
	[TABLE_ACCESSES] = TABLE(accesses, "ACCS", .life = LIFE_REFINED),
	[TABLE_BRANCH_RECORDS] =
		TABLE(branch_records, "BREC", .life = LIFE_STREAMED, .is_owned = true),
	[TABLE_SAMPLES] = TABLE(samples, "SMPL", .life = LIFE_STREAMED),
};
