/* The window on a running recording, against a list of all that was fed to it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "profile/validate.h"
#include "segment/segment.h"
#include "segment/window.h"

enum {
	DEPTH = 3,
	SECONDS = 200,
};

struct fed {
	uint64_t second;
	struct code_addr frames[DEPTH];
	struct resolved_branch branch;
	pid_t tid;
};

static void assert_holds(const struct profile *profile, const struct sample *sample,
			 const struct fed *fed)
{
	const struct branch *branch =
		&profile->branches[profile->branch_records[sample->first_record].branch];
	uint32_t stack = sample->stack;

	assert_int_equal(profile->threads[sample->thread].tid, fed->tid);
	assert_string_equal(profile_string(profile, profile->threads[sample->thread].comm), "app");
	assert_int_equal(profile->locations[branch->from].addr, fed->branch.from.addr);
	assert_int_equal(profile->locations[branch->to].addr, fed->branch.to.addr);
	for (size_t i = 0; i < DEPTH; i++, stack = profile->stacks[stack].parent)
		assert_int_equal(profile->locations[profile->stacks[stack].location].addr,
				 fed->frames[i].addr);
	assert_int_equal(stack, NO_ID);
}

static void check(struct window *window, const struct fed *all, uint64_t now, uint64_t span)
{
	const struct profile *profile = window_profile(window);
	size_t count = 0;
	struct error err;

	window_update(window, span * NS_PER_SECOND);
	if (profile_validate(profile, &err) < 0)
		fail_msg("%s", err.message);
	array_for_each(fed, all) {
		if (fed->second + span > now) {
			assert_in_range(count, 0, arrlenu(profile->samples) - 1);
			assert_holds(profile, &profile->samples[count++], fed);
		}
	}
	assert_int_equal(arrlenu(profile->samples), count);
	assert_int_equal(profile->runs[0].duration_ns, MIN(span, now) * NS_PER_SECOND);

	/* Nothing that older samples needed is left behind. */
	assert_in_range(arrlenu(profile->threads), 0, count);
	assert_in_range(arrlenu(profile->stacks), 0, count * DEPTH);
}

static struct fed feed(struct segment *segment, struct object *object, uint64_t second,
		       unsigned *seed)
{
	struct fed fed = { second, .tid = (pid_t)second * 2 + rand_r(seed) % 2 };
	struct event event = { .task = { .pid = 1, .tid = fed.tid },
			       .sample = { .period = 10, .count = 1 + rand_r(seed) % 3 } };

	for (size_t i = 0; i < DEPTH; i++)
		fed.frames[i] = (struct code_addr){ object, rand_r(seed) % 8 };
	fed.branch.from = fed.frames[0];
	fed.branch.to = (struct code_addr){ object, rand_r(seed) % 16 };
	segment_add(segment, &(struct resolved_sample){ .event = &event,
							.comm = "app",
							.frames = fed.frames,
							.depth = DEPTH,
							.branches = &fed.branch,
							.branch_count = 1 });
	return fed;
}

static void it_holds_exactly_the_last_seconds(UNUSED void **state)
{
	struct object_search search = { 0 };
	AUTO(object_set) *objects = object_set_new(&search);
	struct object *object = object_set_recorded_file(objects, "/gone", &(struct build_id){ 0 });
	AUTO(segment) *segment = segment_new(&(struct segment_settings){ .detail = DETAIL_LINES });
	AUTO(window) *window = window_new();
	struct capture_info info = { 0 };
	AUTO_ARRAY struct fed *all = NULL;
	unsigned seed = 1;

	arrput(info.events, ((struct event_info){ .name = xstrdup("cpu-clock") }));
	for (uint64_t second = 1; second <= SECONDS; second++) {
		for (int left = rand_r(&seed) % 6; left > 0; left--)
			arrput(all, feed(segment, object, second, &seed));
		info.duration_ns = second * NS_PER_SECOND;
		window_add(window, segment_close(segment, &info));
		check(window, all, second,
		      1 + rand_r(&seed) % (WINDOW_MAX_SPAN_NS / NS_PER_SECOND));
	}
	capture_info_clear(&info);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(it_holds_exactly_the_last_seconds) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
