/* Folded stacks as input. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "profile/validate.h"
#include "store/folded_input.h"

static int parse(const char *text, struct profile **out, struct error *err)
{
	size_t size = strlen(text);
	AUTO_FREE uint8_t *exact = memory_copy(text, size); /* so that a read past the end shows */

	return folded_input_read(&(struct file_bytes){ exact, size, false }, out, err);
}

/* Each sample as "comm|leaf<...<root|count", with '*' on kernel frames and '?' on cut stacks. */
static void assert_parses_as(const char *text, const char *expected)
{
	AUTO(profile) *profile = NULL;
	AUTO_FREE char *found = NULL;
	struct error err;
	size_t size;

	if (parse(text, &profile, &err) < 0 || profile_validate(profile, &err) < 0)
		fail_msg("%s", err.message);

	FILE *out = open_memstream(&found, &size);
	array_for_each(sample, profile->samples) {
		fprintf(out, "%s|", profile_string(profile, profile->threads[sample->thread].comm));
		for (uint32_t id = sample->stack; id != NO_ID; id = profile->stacks[id].parent) {
			const struct function *function =
				&profile->functions[profile_outer_frame(
							    profile, profile->stacks[id].location)
							    ->function];

			fprintf(out, "%s%s%s", id == sample->stack ? "" : "<",
				profile_string(profile, function->name),
				profile->objects[function->object].kind == OBJECT_KERNEL ? "*"
											 : "");
		}
		fprintf(out, "%s|%" PRIu64 "\n", stack_is_cut(sample->end) ? "?" : "",
			sample->count);
	}
	fclose(out);
	assert_string_equal(found, expected);
}

static void assert_refused(const char *text, const char *cause)
{
	AUTO(profile) *profile = NULL;
	struct error err;

	assert_int_equal(parse(text, &profile, &err), -1);
	assert_non_null(strstr(err.message, cause));
}

static void marks_and_spaces_are_understood(UNUSED void **state)
{
	assert_parses_as("Web Content;main;operator new;f<a, 3> 12\n",
			 "Web Content|f<a, 3><operator new<main|12\n");
	assert_parses_as("a;read;read_[k] 1", "a|read*<read|1\n");
	assert_parses_as("a;[incomplete];f 2\na;[incomplete] 3", "a|f?|2\na|[unknown]?|3\n");
	assert_parses_as("a;;f 1\nalone 2\na;never 0\n", "a|f<[unknown]|1\nalone|alone|2\n");
	assert_parses_as("a;\033[2J 9007199254740993\n", "a|?[2J|9007199254740993\n");
}

static void untidy_text_equals_clean_text(UNUSED void **state)
{
	assert_parses_as("\xef\xbb\xbf# made by 1\r\n\r\n#a;f   1 \r\n \t\n\nb;g\t2",
			 "#a|f|1\nb|g|2\n");
}

static void bad_lines_are_named(UNUSED void **state)
{
	assert_refused("a;f 1\n\na;f\n", "line 3: expected");
	assert_refused("a;f -1\n", "line 1: expected");
	assert_refused(" 5\n", "line 1: expected");
	assert_refused("a;f 1\ra;g 2\r", "CR alone");
	assert_refused("a;f 1.5\n", "whole number");
	assert_refused("a;f 99999999999999999999999999999999999999999999\n", "2^63");
	assert_refused("a;f 9223372036854775807\na;g 1\n", "line 2");
}

static void depth_has_a_limit(UNUSED void **state)
{
	AUTO_FREE char *text = xcalloc(PROFILE_MAX_DEPTH + 4, 2);
	AUTO(profile) *profile = NULL;
	char *end = stpcpy(text, "a");
	struct error err;

	for (int i = 0; i < PROFILE_MAX_DEPTH; i++)
		end = stpcpy(end, ";f");
	stpcpy(end, " 1");
	assert_int_equal(parse(text, &profile, &err), 0);
	assert_int_equal(profile_validate(profile, &err), 0);
	stpcpy(end, ";f 1");
	assert_refused(text, "deeper");
}

static void lines_that_share_frames_stay_distinct(UNUSED void **state)
{
	char text[1 << 14], expected[1 << 14], *in = text, *out = expected;
	unsigned seed = 1;

	for (int line = 1; line <= 500; line++) {
		int depth = 1 + rand_r(&seed) % 6, turns = rand_r(&seed);

		in = stpcpy(in, "c");
		out = stpcpy(out, "c|");
		for (int i = 0; i < depth; i++) {
			in += sprintf(in, ";%d", turns >> i & 1);
			out += sprintf(out, "%s%d", i ? "<" : "", turns >> (depth - 1 - i) & 1);
		}
		in += sprintf(in, " %d\n", line);
		out += sprintf(out, "|%d\n", line);
	}
	assert_parses_as(text, expected);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(marks_and_spaces_are_understood),
		cmocka_unit_test(untidy_text_equals_clean_text),
		cmocka_unit_test(bad_lines_are_named),
		cmocka_unit_test(depth_has_a_limit),
		cmocka_unit_test(lines_that_share_frames_stay_distinct),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
