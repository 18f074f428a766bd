/* The store and the output file under it, each test in a folder of its own. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/output_file.h"
#include "profile/merge.h"
#include "segment/load.h"
#include "store/store.h"
#include "tests/support/made_profile.h"

static const struct identity stranger = { .uid = 60001, .gid = 60002 };

static int set_up(void **state)
{
	*state = mkdtemp(xstrdup("/tmp/bpfprof-store-XXXXXX"));
	return chmod(*state, 0755) < 0 ? -1 : chdir(*state);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *walk)
{
	return remove(path);
}

static int tear_down(void **state)
{
	AUTO_FREE char *folder = *state;

	return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void need_root(void)
{
	if (geteuid() != 0) {
		print_message("acting as another user needs root\n");
		skip();
	}
}

static size_t samples_in(const char *path)
{
	AUTO(profile) *profile = NULL;
	struct error err;

	if (profile_load(path, &(struct load_options){ 0 }, &profile, &err) < 0)
		fail_msg("%s", err.message);
	return arrlenu(profile->samples);
}

static size_t leftover_count(const char *path)
{
	AUTO_ARRAY char **leftovers = output_file_leftovers(path, NULL);

	array_for_each(leftover, leftovers)
		free(*leftover);
	return arrlenu(leftovers);
}

static struct store *open_store(struct profile *profile)
{
	struct store *store;
	struct error err;

	assert_int_equal(store_open(&(struct store_config){ .path = "a.data" }, &store, &err), 0);
	store_flush(store, profile);
	return store;
}

static int save(const char *path, const struct identity *user, struct error *err)
{
	AUTO(profile) *profile = made_profile(1, 1);

	return store_save(profile, path, user, err);
}

static void assert_refused(const char *path, const struct identity *user, const char *cause)
{
	struct error err;

	assert_int_equal(save(path, user, &err), -1);
	if (!strstr(err.message, cause))
		fail_msg("\"%s\" lacks \"%s\"", err.message, cause);
}

static void two_stores_keep_both_recordings(UNUSED void **state)
{
	AUTO(profile) *first = made_profile(1, 10);
	AUTO(profile) *second = made_profile(2, 20);
	AUTO(store) *first_store = open_store(first);
	AUTO(store) *second_store = open_store(second);
	struct error err;

	assert_int_equal(samples_in("a.data.partial"), 10);
	assert_int_equal(samples_in("a.data.2.partial"), 20);
	assert_int_equal(leftover_count("a.data"), 0);
	assert_int_equal(store_finish(second_store, TAKE(second), &err), 0);
	assert_int_equal(store_finish(first_store, TAKE(first), &err), 0);
	assert_int_equal(samples_in("a.data"), 10);
	assert_int_equal(samples_in("a.data.old"), 20);
	assert_int_equal(access("a.data.partial", F_OK), -1);
}

static void empty_and_unfinished_recordings_replace_nothing(UNUSED void **state)
{
	AUTO(profile) *empty = made_profile(1, 0);
	AUTO(profile) *unfinished = made_profile(1, 5);
	struct store *store = open_store(empty);
	struct error err;

	assert_int_equal(save("a.data", NULL, &err), 0);
	assert_int_equal(store_finish(store, TAKE(empty), &err), 0);
	assert_false(store_is_saved(store));
	store_free(store);
	assert_int_equal(access("a.data.partial", F_OK), -1);

	store_free(open_store(unfinished));
	assert_int_equal(samples_in("a.data"), 1);
	assert_int_equal(access("a.data.old", F_OK), -1);
	assert_int_equal(save("a.data", NULL, &err), 0);
	assert_int_equal(leftover_count("a.data"), 1);
	assert_int_equal(leftover_count("a.dat"), 0);
	assert_int_equal(samples_in("a.data.partial"), 5);
}

static void limit_file_size(rlim_t bytes)
{
	struct rlimit limit;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &limit);
	limit.rlim_cur = MIN(bytes, limit.rlim_max);
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static void run_out_of_room(bool room_returns)
{
	AUTO(profile) *whole = made_profile(1, 10);
	AUTO(profile) *profile = made_profile(1, 10);
	AUTO(store) *store = open_store(profile);
	unsigned seeds[2] = { 5, 5 };
	struct error err;

	limit_file_size(20000);
	for (int i = 0; i < 10; i++) {
		made_profile_grow(whole, &seeds[0], 200);
		made_profile_grow(profile, &seeds[1], 200);
		store_flush(store, profile);
	}
	if (room_returns)
		limit_file_size(RLIM_INFINITY);
	int result = store_finish(store, TAKE(profile), &err);
	limit_file_size(RLIM_INFINITY);

	assert_int_equal(result, room_returns ? 0 : -1);
	if (room_returns)
		assert_int_equal(samples_in("a.data"), 2010);
	else
		assert_in_range(samples_in("a.data.partial"), 210, 1810);
	assert_int_equal(store_read_back(store, &profile, &err), 0);
	assert_null(made_difference(profile, whole));
}

static void the_profile_survives_a_failed_write(UNUSED void **state)
{
	run_out_of_room(false);
	assert_int_equal(access("a.data", F_OK), -1);
}

static void the_file_is_whole_if_room_returns(UNUSED void **state)
{
	run_out_of_room(true);
}

/* Records five segments with that much room, and holds the result against their plain sum. */
static void record_segments(rlim_t room, bool room_returns)
{
	AUTO(profile) *whole = profile_new();
	AUTO(profile) *segment = made_profile(0, 0);
	AUTO(store) *store = open_store(segment);
	struct merge merge = merge_begin(whole);
	struct error err;

	limit_file_size(room);
	for (unsigned number = 0; number < 5; number++) {
		AUTO(profile) *copy = made_profile(number, 0);
		unsigned seeds[2] = { number, number };

		if (number) {
			store_add(store, segment);
			segment = made_profile(number, 0);
		}
		for (int i = 0; i < 3; i++) {
			store_flush(store, segment);
			made_profile_grow(segment, &seeds[0], 100);
			made_profile_grow(copy, &seeds[1], 100);
		}
		merge_add_segment(&merge, copy);
	}
	if (room_returns)
		limit_file_size(RLIM_INFINITY);
	int result = store_finish(store, TAKE(segment), &err);
	limit_file_size(RLIM_INFINITY);

	assert_int_equal(result, room_returns ? 0 : -1);
	if (room_returns)
		assert_int_equal(samples_in("a.data"), 1500);
	assert_int_equal(merge_end(&merge, &err), 0);
	assert_int_equal(store_read_back(store, &segment, &err), 0);
	assert_int_equal(arrlenu(segment->samples), 1500);
	for (size_t i = 0; i < 1500; i++) {
		AUTO_FREE char *read = made_describe(segment, &segment->samples[i]);
		AUTO_FREE char *expected = made_describe(whole, &whole->samples[i]);

		assert_string_equal(read, expected);
	}
}

static void no_segment_is_lost_wherever_the_disk_fills(UNUSED void **state)
{
	for (rlim_t room = 1000; room < 60000; room += 2500) {
		record_segments(room, false);
		unlink("a.data.partial");
		record_segments(room, true);
	}
	record_segments(RLIM_INFINITY, true);
}

static void unusable_paths_are_refused(UNUSED void **state)
{
	assert_int_equal(mkdir("folder", 0700) | mkfifo("fifo", 0600) | symlink("loop", "loop"), 0);
	assert_refused("folder", NULL, "not a regular file");
	assert_refused("folder/", NULL, "not a regular file");
	assert_refused("fifo", NULL, "not a regular file");
	assert_refused("fifo/a", NULL, "Not a directory");
	assert_refused("absent/a", NULL, "No such file");
	assert_refused("loop", NULL, "symbolic links");
}

static void our_own_links_are_followed(void **state)
{
	struct error err;

	assert_int_equal(mkdir("real", 0700) | symlink(*state, "top") | symlink("real/", "near") |
				 symlink("../real//b.data", "real/a.data"),
			 0);
	assert_int_equal(save("./top/near/a.data", NULL, &err), 0);
	assert_int_equal(samples_in("real/b.data"), 1);
}

static void another_users_links_are_not_followed(UNUSED void **state)
{
	need_root();
	assert_int_equal(symlink("victim", "a.data") | symlink(".", "here") |
				 symlink("victim", "b.data.partial"),
			 0);
	assert_int_equal(lchown("a.data", stranger.uid, 0) | lchown("here", stranger.uid, 0), 0);
	assert_refused("a.data", NULL, "another user's symbolic link");
	assert_refused("here/c.data", NULL, "another user's symbolic link");

	struct error err;
	assert_int_equal(save("b.data", NULL, &err), 0);
	assert_int_equal(access("victim", F_OK), -1);
}

static void files_are_made_with_the_users_rights(UNUSED void **state)
{
	struct stat status;
	struct error err;

	need_root();
	assert_refused("a.data", &stranger, "Permission denied");
	assert_int_equal(chmod(".", 01777), 0);
	assert_int_equal(save("a.data", &stranger, &err), 0);
	assert_int_equal(stat("a.data", &status), 0);
	assert_int_equal(status.st_uid, stranger.uid);
	assert_int_equal(status.st_gid, stranger.gid);
	assert_int_equal(status.st_mode & 07777, 0600);

	assert_int_equal(save("root.data", NULL, &err), 0);
	assert_refused("root.data", &stranger, "belongs to another user");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(two_stores_keep_both_recordings, set_up, tear_down),
		cmocka_unit_test_setup_teardown(empty_and_unfinished_recordings_replace_nothing,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(the_profile_survives_a_failed_write, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(the_file_is_whole_if_room_returns, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(no_segment_is_lost_wherever_the_disk_fills, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(unusable_paths_are_refused, set_up, tear_down),
		cmocka_unit_test_setup_teardown(our_own_links_are_followed, set_up, tear_down),
		cmocka_unit_test_setup_teardown(another_users_links_are_not_followed, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(files_are_made_with_the_users_rights, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
