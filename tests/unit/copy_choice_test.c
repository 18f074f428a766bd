#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bpf/abi.h"
#include "capture/sampler/copy_choice.h"

enum {
	DEPTH = 40
};

struct program {
	struct frame_log log;
	struct copy_choice choice;
	unsigned seed;
};

/* Each stack has `fixed` outer frames, and the rest are drawn from so many call sites. */
static void run(struct program *program, size_t fixed, unsigned site_count)
{
	for (int sample = 0; sample < 256; sample++) {
		uint64_t frames[DEPTH];
		uint32_t before = program->choice.max_bytes;

		for (size_t i = 0; i < DEPTH; i++)
			frames[i] =
				0x400000 +
				37 * (i < fixed ? i : DEPTH + rand_r(&program->seed) % site_count);
		copy_choice_add_frames(&program->choice, &program->log, 1, frames, DEPTH);

		bool has_changed = copy_choice_end_sample(&program->choice, false);
		assert_int_equal(has_changed, program->choice.max_bytes != before);
	}
}

static void the_choice_follows_how_much_the_stacks_vary(UNUSED void **state)
{
	struct program program = { .seed = 1 };

	run(&program, 0, 100); /* an interpreter */
	assert_int_equal(program.choice.max_bytes, 0);
	run(&program, 0, 100000);
	assert_int_equal(program.choice.max_bytes, MAX_STACK_PART);
	run(&program, 30, 100000); /* a compiler */
	assert_int_equal(program.choice.max_bytes, 0);
}

static void one_copy_that_falls_short_ends_copying_for_good(UNUSED void **state)
{
	struct program program = { .seed = 1 };

	run(&program, 0, 100000);
	assert_true(copy_choice_end_sample(&program.choice, true));
	assert_int_equal(program.choice.max_bytes, 0);
	run(&program, 0, 100000);
	assert_int_equal(program.choice.max_bytes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_choice_follows_how_much_the_stacks_vary),
		cmocka_unit_test(one_copy_that_falls_short_ends_copying_for_good),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
