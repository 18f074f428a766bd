/* Segments, fed with made-up samples in missing files and in this test's own code. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "profile/schema.h"
#include "profile/validate.h"
#include "segment/segment.h"
#include "store/format.h"
#include "symbolize/code.h"
#include "symbolize/reopen.h"
#include "symbolize/source.h"
#include "tests/support/made_profile.h"

extern const char __executable_start[];

struct rig {
	struct object_search search;
	struct object_set *objects;
	struct segment *segment;
	struct profile *profile; /* that of the first segment, which is ours once that is closed */
	struct capture_info info;
};

static void begin(struct rig *rig, enum detail detail)
{
	segment_free(rig->segment);
	rig->segment = segment_new(&(struct segment_settings){ detail, .max_bytes = 20000 });
	rig->profile = segment_profile(rig->segment);
}

static int set_up(void **state)
{
	struct rig *rig = *state = NEW(struct rig);

	rig->objects = object_set_new(&rig->search);
	begin(rig, DETAIL_CODE);
	arrput(rig->info.events, ((struct event_info){ .name = xstrdup("cpu-clock") }));
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	if (rig->profile != segment_profile(rig->segment))
		profile_free(rig->profile);
	segment_free(rig->segment);
	object_set_free(rig->objects);
	capture_info_clear(&rig->info);
	free(rig);
	return 0;
}

static void feed(struct rig *rig, uint64_t time_ns, pid_t tid, struct resolved_sample sample)
{
	struct event event = { .time_ns = time_ns,
			       .task = { .pid = 1, .tid = tid },
			       .sample = { .period = 10, .count = 1 } };

	sample.event = &event;
	segment_add(rig->segment, &sample);
}

static void finish(struct rig *rig)
{
	struct error err;

	assert_ptr_equal(segment_close(rig->segment, &rig->info), rig->profile);
	if (profile_validate(rig->profile, &err) < 0)
		fail_msg("%s", err.message);
}

static struct object *open_object(struct rig *rig, const char *path)
{
	return object_set_recorded_file(rig->objects, path, &(struct build_id){ 0 });
}

static const char *frame_name(const struct profile *profile, uint32_t frame)
{
	return profile_string(profile, profile->functions[profile->frames[frame].function].name);
}

static const struct location *leaf_of(const struct profile *profile, size_t sample)
{
	return &profile->locations[profile->stacks[profile->samples[sample].stack].location];
}

static void assert_is_at(const struct profile *profile, uint32_t id, const struct code_addr *at)
{
	const struct location *location = &profile->locations[id];

	assert_int_equal(location->addr, at->addr);
	assert_string_equal(profile_string(profile, profile->objects[location->object].path),
			    object_info(at->object)->path);
}

static void random_samples_are_kept_exactly(void **state)
{
	struct rig *rig = *state;
	const struct profile *profile = rig->profile;
	struct object *objects[] = { open_object(rig, "/gone/a"), open_object(rig, "/gone/b") };
	unsigned seed = 1;

	for (int round = 0; round < 5000; round++) {
		struct code_addr frames[6];
		uint32_t depth = 1 + rand_r(&seed) % ARRAY_SIZE(frames),
			 tid = rand_r(&seed) % 4 * 32;
		const char *comm = rand_r(&seed) % 8 ? "usual" : "renamed";

		for (size_t i = 0; i < depth; i++)
			frames[i] = (struct code_addr){ objects[rand_r(&seed) % 8 == 0],
							rand_r(&seed) % 2 };

		struct resolved_branch branch = { frames[0], frames[depth - 1], .cycles = round,
						  .type = rand_r(&seed) % 2 };
		feed(rig, round, tid,
		     (struct resolved_sample){ .comm = comm,
					       .frames = frames,
					       .depth = depth,
					       .branches = &branch,
					       .branch_count = 1 });

		const struct sample *sample = &arrlast(profile->samples);
		uint32_t node = sample->stack;
		for (size_t i = 0; i < depth; i++, node = profile->stacks[node].parent)
			assert_is_at(profile, profile->stacks[node].location, &frames[i]);
		assert_int_equal(node, NO_ID);
		assert_int_equal(profile->threads[sample->thread].tid, tid);
		assert_string_equal(profile_string(profile, profile->threads[sample->thread].comm),
				    comm);

		const struct branch_record *record = &profile->branch_records[sample->first_record];
		assert_int_equal(record->cycles, round);
		assert_int_equal(profile->branches[record->branch].type, branch.type);
		assert_is_at(profile, profile->branches[record->branch].from, &branch.from);
		assert_is_at(profile, profile->branches[record->branch].to, &branch.to);
	}
	finish(rig);
	assert_int_equal(arrlenu(profile->locations), 4);
	assert_int_equal(arrlenu(profile->threads), 8);
	assert_int_equal(segment_total_samples(rig->segment), 5000);
	for (uint32_t id = 0; id < arrlenu(profile->stacks); id++)
		assert_int_equal(profile_add_stack(rig->profile, profile->stacks[id].parent,
						   profile->stacks[id].location),
				 id);
}

static void code_without_symbols_is_named_safely(void **state)
{
	struct rig *rig = *state;
	struct code_addr frames[] = { { open_object(rig, "/gone/a\033b"), 0x42 },
				      { object_set_unknown(rig->objects), 7 } };

	feed(rig, 0, 1, (struct resolved_sample){ .frames = &frames[0], .depth = 1 });
	feed(rig, 0, 1, (struct resolved_sample){ .frames = &frames[1], .depth = 1 });
	feed(rig, 0, 1, (struct resolved_sample){ .depth = 0 });
	finish(rig);
	assert_string_equal(frame_name(rig->profile, leaf_of(rig->profile, 0)->frame),
			    "[a?b+0x42]");
	assert_string_equal(frame_name(rig->profile, leaf_of(rig->profile, 1)->frame), "[unknown]");
	assert_string_equal(frame_name(rig->profile, leaf_of(rig->profile, 2)->frame), "[unknown]");
}

static void times_count_from_the_start_whenever_that_is_learnt(void **state)
{
	struct rig *rig = *state;

	feed(rig, 1500, 1, (struct resolved_sample){ 0 });
	rig->info.start_ns = 1000;
	capture_info_add_loss(&rig->info, "the ring was full", 2);
	segment_describe(rig->segment, &rig->info);
	feed(rig, 1700, 1, (struct resolved_sample){ 0 });
	feed(rig, 900, 1, (struct resolved_sample){ 0 });
	capture_info_add_loss(&rig->info, "the ring was full", 3);
	finish(rig);
	assert_int_equal(rig->profile->samples[0].time_ns, 500);
	assert_int_equal(rig->profile->samples[1].time_ns, 700);
	assert_int_equal(rig->profile->samples[2].time_ns, 0);
	assert_int_equal(arrlenu(rig->profile->losses), 1);
	assert_int_equal(rig->profile->losses[0].count, 5);
}

static inline __attribute__((always_inline)) void inlined_part(void)
{
	puts("never called");
}

static void sampled_function(void)
{
	inlined_part();
	putchar('\n');
}

/* Samples every byte of that function, and returns its bounds. */
static struct symbol sample_code_of(struct rig *rig, struct object *self)
{
	uint64_t addr = (uintptr_t)sampled_function - (uintptr_t)__executable_start +
			object_info(self)->load_base;
	struct symbol symbol;

	assert_true(object_symbol(self, addr, &symbol));
	for (uint64_t i = 0; i < symbol.size; i++)
		feed(rig, i, 1,
		     (struct resolved_sample){ .frames = &(struct code_addr){ self, addr + i },
					       .depth = 1 });
	return symbol;
}

static struct symbol sample_own_code(struct rig *rig)
{
	AUTO_FREE char *path = realpath("/proc/self/exe", NULL);

	return sample_code_of(rig, open_object(rig, path));
}

static void assert_has_own_code(const struct profile *profile, const struct symbol *symbol)
{
	const struct code *code = profile_code_at(profile, 0, symbol->start + symbol->size - 1);
	size_t inlined_bytes = 0;

	assert_non_null(code);
	assert_int_equal(arrlenu(profile->code), 1);
	assert_memory_equal(&profile->code_bytes[code->first_byte], (const void *)sampled_function,
			    symbol->size);
	assert_in_range(code->target_count, 2, 10);
	for (uint64_t i = 0; i < symbol->size; i++) {
		uint32_t frame = leaf_of(profile, i)->frame;

		assert_int_equal(profile_code_frame(profile, code, symbol->start + i), frame);
		inlined_bytes += strcmp(frame_name(profile, frame), "inlined_part") == 0;
	}
	assert_in_range(inlined_bytes, 1, symbol->size - 1);
}

static void finishing_adds_lines_code_and_source_hashes(void **state)
{
	struct rig *rig = *state;
	const struct profile *profile = rig->profile;
	struct symbol symbol = sample_own_code(rig);

	assert_int_equal(arrlenu(profile->frames), 1);
	assert_string_equal(frame_name(profile, 0), "sampled_function");
	finish(rig);
	assert_has_own_code(profile, &symbol);

	const struct frame *frame = &profile->frames[leaf_of(profile, 0)->frame];
	const struct source_file *file = profile_source_file(profile, frame->file);
	assert_non_null(file);
	assert_int_equal(profile->line_hashes[file->first_hash + frame->line - 1],
			 source_hash_line("{"));
}

static void code_can_be_fetched_later_from_the_same_build(void **state)
{
	struct rig *rig = *state;

	begin(rig, DETAIL_LINES);

	struct profile *profile = rig->profile;
	struct symbol symbol = sample_own_code(rig);
	uint32_t build_id = profile->objects[0].build_id;

	finish(rig);
	code_fetch(profile, &rig->search, "no such function");
	profile->objects[0].build_id = profile_add_string(profile, "0123456789abcdef");
	code_fetch(profile, &rig->search, NULL);
	assert_int_equal(arrlenu(profile->code), 0);

	profile->objects[0].build_id = build_id;
	code_fetch(profile, &rig->search, "inlined_part");
	assert_has_own_code(profile, &symbol);
	code_fetch(profile, &rig->search, NULL);
	assert_int_equal(arrlenu(profile->code_bytes), symbol.size);
}

static void a_file_without_a_build_id_is_known_by_its_time(void **state)
{
	struct rig *rig = *state;
	AUTO(reopener) *reopener = reopener_new(rig->profile, &rig->search);

	sample_own_code(rig);
	rig->profile->objects[0].mtime_ns = object_info(reopener_get(reopener, 0))->mtime_ns;
	rig->profile->objects[0].build_id = 0;
	assert_non_null(reopener_get(reopener, 0));
	rig->profile->objects[0].mtime_ns++;
	assert_null(reopener_get(reopener, 0));
}

/* Opens a file in a set of its own, so that the object is freed once it has been settled. */
static struct object_set *open_alone(const char *path)
{
	struct object_set *set = object_set_new(&(struct object_search){ 0 });

	object_set_recorded_file(set, path, &(struct build_id){ 0 });
	return set;
}

static void a_file_that_comes_back_lands_on_the_same_rows(void **state)
{
	struct rig *rig = *state;
	const struct profile *profile = rig->profile;
	AUTO_FREE char *path = realpath("/proc/self/exe", NULL);
	size_t first_size = 0;
	struct symbol symbol;

	for (int visit = 0; visit < 3; visit++) {
		AUTO(object_set) *set = open_alone(path);

		symbol = sample_code_of(rig, object_set_at(set, 0));
		segment_settle(rig->segment, object_set_at(set, 0));
		first_size = first_size ?: profile_size(profile);
		assert_int_equal(profile_size(profile), first_size);
	}
	finish(rig);
	assert_int_equal(arrlenu(profile->objects), 1);
	assert_int_equal(arrlenu(profile->stacks), symbol.size);
	assert_has_own_code(profile, &symbol);
	assert_non_null(
		profile_source_file(profile, profile->frames[leaf_of(profile, 0)->frame].file));
}

static void a_new_object_does_not_pass_for_the_one_that_had_its_index(void **state)
{
	struct rig *rig = *state;
	const struct profile *profile = rig->profile;

	for (uint32_t i = 0; i < 100; i++) {
		AUTO_FREE char *path = xasprintf("/gone/%u", i);
		AUTO(object_set) *set = open_alone(path);
		struct code_addr at = { object_set_at(set, 0), 0x42 };
		struct resolved_branch branch = { .from = at, .to = at };

		feed(rig, i, 1,
		     (struct resolved_sample){
			     .frames = &at, .depth = 1, .branches = &branch, .branch_count = 1 });
		assert_is_at(profile, leaf_of(profile, i) - profile->locations, &at);
		assert_is_at(profile, profile->branches[profile->branch_records[i].branch].to, &at);
		segment_settle(rig->segment, at.object);
	}
	finish(rig);
	assert_int_equal(arrlenu(profile->objects), 100);
}

/* 64 KiB, of which the allowance for code that few samples vouch for holds three copies. */
asm(".pushsection .text; .type bulky, @function; bulky:"
    ".rept 8192; .byte 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0; .endr;"
    ".size bulky, . - bulky; .popsection");
extern const char bulky[];

static void the_hottest_code_is_kept_in_whichever_order_binaries_are_closed(void **state)
{
	enum {
		COPIES = 40,
		HOT_COPY = 30
	};
	struct rig *rig = *state;
	AUTO_FREE char *path = realpath("/proc/self/exe", NULL);

	/* Each further slash makes it another file, as far as a profile can tell. */
	for (int copy = 0; copy < COPIES; copy++) {
		AUTO_FREE char *longer = xasprintf("/%s", path);
		AUTO(object_set) *set = open_alone(longer);
		struct object *self = object_set_at(set, 0);
		struct code_addr at = { self,
					bulky - __executable_start + object_info(self)->load_base };

		for (int i = 0; i < (copy == HOT_COPY ? 9 : 2); i++)
			feed(rig, 0, 1, (struct resolved_sample){ .frames = &at, .depth = 1 });
		segment_settle(rig->segment, self);
		free(path);
		path = TAKE(longer);
	}
	finish(rig);
	assert_int_equal(arrlenu(rig->profile->code), 3 + 1);
	assert_non_null(profile_code_at(rig->profile, HOT_COPY, leaf_of(rig->profile, 0)->addr));
}

/* Feeds one seeded recording, and returns it as a file gives it back. */
static struct profile *record(struct rig *rig, bool in_segments, size_t *segment_count)
{
	struct object *objects[] = { open_object(rig, "/gone/a"), open_object(rig, "/gone/b") };
	AUTO_FD int fd = memfd_create("profile", MFD_CLOEXEC);
	AUTO(format_writer) *writer = format_writer_new(fd, NULL);
	AUTO_CAPTURE_INFO struct capture_info info = { .start_ns = 1000 };
	unsigned seed = 1;

	begin(rig, DETAIL_CODE);
	for (int i = 0; i < 2; i++)
		arrput(info.events, ((struct event_info){ xstrdup("twin"), .period = 1 + i }));
	for (uint64_t time_ns = 1000; time_ns < 5000; time_ns++) {
		struct code_addr frames[4];

		for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
			frames[i] = (struct code_addr){ objects[rand_r(&seed) % 2],
							rand_r(&seed) % 20 };

		struct resolved_branch branch = { frames[1], frames[0], .cycles = time_ns };
		feed(rig, time_ns - rand_r(&seed) % 500, rand_r(&seed) % 4,
		     (struct resolved_sample){ .comm = "app",
					       .frames = frames,
					       .depth = 4,
					       .branches = &branch,
					       .branch_count = 1 });
		info.duration_ns++;
		if (time_ns % 700 == 0) {
			capture_info_add_loss(&info, time_ns < 3000 ? "early" : "late", time_ns);
			arrput(info.notes, xasprintf("note %d", (int)time_ns));
		}
		if (in_segments && segment_is_full(rig->segment)) {
			AUTO(profile) *closed = segment_close(rig->segment, &info);

			assert_int_equal(format_end_segment(writer, closed), 0);
			++*segment_count;
		}
	}
	info.ran_to_end = true;

	AUTO(profile) *last = segment_close(rig->segment, &info);
	AUTO_FILE_BYTES struct file_bytes file = { 0 };
	struct profile *read;
	struct error err;

	rig->profile = segment_profile(rig->segment);
	assert_int_equal(format_finish(writer, last), 0);
	assert_int_equal(file_load(fd, &file, &err), 0);
	assert_int_equal(format_read(&file, &read, &err), 0);
	return read;
}

static void many_segments_read_as_one(void **state)
{
	size_t segment_count = 0;
	AUTO(profile) *one = record(*state, false, NULL);
	AUTO(profile) *many = record(*state, true, &segment_count);

	assert_in_range(segment_count, 10, 100);
	for (enum table_id table = 0; table < TABLE_COUNT; table++)
		assert_int_equal(schema_row_count(many, table), schema_row_count(one, table));
	assert_int_equal(many->runs[0].duration_ns, 4000);
	assert_true(many->runs[0].ran_to_end);
	assert_int_equal(many->events[1].period, 2);
	assert_int_equal(many->losses[0].count, 1400 + 2100 + 2800);
	assert_int_equal(many->losses[1].count, 3500 + 4200 + 4900);
	for (size_t i = 0; i < arrlenu(one->samples); i++) {
		AUTO_FREE char *expected = made_describe(one, &one->samples[i]);
		AUTO_FREE char *read = made_describe(many, &many->samples[i]);

		assert_string_equal(read, expected);
		assert_int_equal(many->samples[i].time_ns, one->samples[i].time_ns);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(random_samples_are_kept_exactly, set_up, tear_down),
		cmocka_unit_test_setup_teardown(code_without_symbols_is_named_safely, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(times_count_from_the_start_whenever_that_is_learnt,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(finishing_adds_lines_code_and_source_hashes, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(code_can_be_fetched_later_from_the_same_build,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_file_without_a_build_id_is_known_by_its_time,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_file_that_comes_back_lands_on_the_same_rows,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			a_new_object_does_not_pass_for_the_one_that_had_its_index, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(
			the_hottest_code_is_kept_in_whichever_order_binaries_are_closed, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(many_segments_read_as_one, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
