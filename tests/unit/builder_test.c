/* The builder, fed with made-up samples in missing files and in this test's own code. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>
#include <string.h>

#include "profile/validate.h"
#include "segment/builder.h"
#include "symbolize/code.h"
#include "symbolize/reopen.h"
#include "symbolize/source.h"

extern const char __executable_start[];

struct rig {
	struct object_search search;
	struct object_set *objects;
	struct profile *profile;
	struct builder *builder;
	struct capture_info info;
};

static int set_up(void **state)
{
	struct rig *rig = *state = NEW(struct rig);

	rig->objects = object_set_new(&rig->search);
	rig->profile = profile_new();
	rig->builder = builder_new(rig->profile);
	arrput(rig->info.events, ((struct event_info){ .name = xstrdup("cpu-clock") }));
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	builder_free(rig->builder);
	profile_free(rig->profile);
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
	builder_add(rig->builder, &sample);
}

static void finish(struct rig *rig, unsigned steps)
{
	struct error err;

	builder_finish(rig->builder, &rig->info, steps);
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
	finish(rig, FINISH_ALL);
	assert_int_equal(arrlenu(profile->locations), 4);
	assert_int_equal(arrlenu(profile->threads), 8);
	assert_int_equal(builder_sample_count(rig->builder), 5000);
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
	finish(rig, 0);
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
	builder_set_info(rig->builder, &rig->info);
	feed(rig, 1700, 1, (struct resolved_sample){ 0 });
	feed(rig, 900, 1, (struct resolved_sample){ 0 });
	capture_info_add_loss(&rig->info, "the ring was full", 3);
	finish(rig, 0);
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
static struct symbol sample_own_code(struct rig *rig)
{
	AUTO_FREE char *path = realpath("/proc/self/exe", NULL);
	struct object *self = open_object(rig, path);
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
	finish(rig, FINISH_ALL);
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
	struct profile *profile = rig->profile;
	struct symbol symbol = sample_own_code(rig);
	uint32_t build_id = profile->objects[0].build_id;

	finish(rig, FINISH_LINES);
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
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
