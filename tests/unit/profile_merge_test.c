/* Merging: every sample keeps its meaning, and what differs between recordings stays apart. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "profile/merge.h"
#include "tests/support/made_profile.h"

static uint64_t lost(const struct profile *profile)
{
	uint64_t count = 0;

	array_for_each(loss, profile->losses)
		count += loss->count;
	return count;
}

static void merge(struct profile *into, const struct profile *from)
{
	struct merge sum = merge_begin(into);
	struct error err;

	merge_add(&sum, from);
	if (merge_end(&sum, &err) < 0)
		fail_msg("%s", err.message);
}

static void samples_keep_their_meaning(UNUSED void **state)
{
	for (unsigned seed = 0; seed < 30; seed++) {
		AUTO(profile) *first = made_profile(seed, 50);
		AUTO(profile) *second = made_profile(seed + 100, 50);
		AUTO(profile) *sum = made_profile(seed, 50);

		merge(sum, second);
		assert_int_equal(arrlenu(sum->samples), 100);
		assert_int_equal(lost(sum), lost(first) + lost(second));
		for (size_t i = 0; i < 100; i++) {
			const struct profile *source = i < 50 ? first : second;
			AUTO_FREE char *expected = made_describe(source, &source->samples[i % 50]);
			AUTO_FREE char *found = made_describe(sum, &sum->samples[i]);

			assert_string_equal(found, expected);
			assert_true(i < 50 ||
				    sum->samples[i].time_ns >= first->samples[i - 50].time_ns);
		}
	}
}

static void a_profile_and_its_twin_share_all_but_samples(UNUSED void **state)
{
	AUTO(profile) *sum = made_profile(1, 50);
	AUTO(profile) *twin = made_profile(1, 50);

	merge(sum, twin);
	assert_int_equal(arrlenu(sum->runs), 2 * arrlenu(twin->runs));
	assert_int_equal(arrlenu(sum->events), arrlenu(twin->events));
	assert_int_equal(arrlenu(sum->stacks), arrlenu(twin->stacks));
	assert_int_equal(arrlenu(sum->code_bytes), arrlenu(twin->code_bytes));
	assert_int_equal(arrlenu(sum->data_members), arrlenu(twin->data_members));
	for (size_t i = 0; i < arrlenu(twin->source_files); i++)
		assert_int_equal(sum->source_files[i].line_count, twin->source_files[i].line_count);
}

static void another_build_at_the_same_path_stays_apart(UNUSED void **state)
{
	AUTO(profile) *sum = made_profile(2, 5);
	AUTO(profile) *rebuilt = made_profile(2, 5);
	size_t object_count = arrlenu(sum->objects);

	rebuilt->objects[rebuilt->functions[0].object].build_id =
		profile_add_string(rebuilt, "f00d");
	rebuilt->code_bytes[0] ^= 1;
	merge(sum, rebuilt);
	assert_int_equal(arrlenu(sum->objects), object_count + 1);

	const struct code *code = profile_code_at(sum, object_count, rebuilt->code[0].addr);
	assert_non_null(code);
	assert_int_equal(sum->code_bytes[code->first_byte], rebuilt->code_bytes[0]);
	assert_int_not_equal(sum->code_bytes[sum->code[0].first_byte], rebuilt->code_bytes[0]);
}

static uint32_t add_source(struct profile *profile, uint32_t hash)
{
	struct source_file file = { profile_add_string(profile, "a.c"),
				    arrlenu(profile->line_hashes), 1 };

	arrput(profile->line_hashes, hash);
	arrput(profile->source_files, file);
	return file.path;
}

static void an_edited_source_file_loses_its_hashes(UNUSED void **state)
{
	AUTO(profile) *sum = made_profile(3, 5);
	AUTO(profile) *edited = made_profile(3, 5);
	uint32_t path = add_source(sum, 1);

	add_source(edited, 2);
	assert_non_null(profile_source_file(sum, path));
	merge(sum, edited);
	assert_null(profile_source_file(sum, path));
}

static void a_sum_that_overflows_is_refused(UNUSED void **state)
{
	AUTO(profile) *sum = made_profile(4, 1);
	AUTO(profile) *other = made_profile(4, 1);
	struct error err;

	sum->samples[0].period = other->samples[0].period = INT64_MAX;

	struct merge both = merge_begin(sum);
	merge_add(&both, other);
	assert_int_equal(merge_end(&both, &err), -1);
}

static struct profile *profile_with_variable(const char *declared_at)
{
	struct profile *profile = made_profile(1, 0);
	struct access access = { .type = NO_ID,
				 .bare_variable = profile_add_string(profile, "count") };

	access.declared_at = profile_add_string(profile, declared_at);
	arrclear(profile->accesses);
	arrput(profile->accesses, access);
	profile_name_variables(profile);
	return profile;
}

static void variables_of_one_name_stay_apart_though_no_part_has_both(UNUSED void **state)
{
	AUTO(profile) *into = profile_with_variable("a.c:1");
	AUTO(profile) *from = profile_with_variable("b.c:2");

	assert_string_equal(profile_string(into, into->accesses[0].variable), "count");
	merge(into, from);
	assert_string_equal(profile_string(into, into->accesses[0].variable), "count [a.c:1]");
	assert_string_equal(profile_string(into, into->accesses[1].variable), "count [b.c:2]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(samples_keep_their_meaning),
		cmocka_unit_test(a_profile_and_its_twin_share_all_but_samples),
		cmocka_unit_test(another_build_at_the_same_path_stays_apart),
		cmocka_unit_test(an_edited_source_file_loses_its_hashes),
		cmocka_unit_test(a_sum_that_overflows_is_refused),
		cmocka_unit_test(variables_of_one_name_stay_apart_though_no_part_has_both),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
