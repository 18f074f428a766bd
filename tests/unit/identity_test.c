#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/file.h"
#include "base/identity.h"

static const struct identity stranger = { 4242, 4343, NULL };

/* A line of a thread's status, such as that of "Uid:". To be freed. */
static char *status_line(pid_t tid, const char *key)
{
	AUTO_FREE char *status = file_read_text("/proc/self/task/%d/status", tid);
	const char *line = strstr(status, key) + strlen(key) + 1;

	return xasprintf("%.*s", (int)strcspn(line, "\n"), line);
}

static void assert_status(pid_t tid, const char *key, const char *expected)
{
	AUTO_FREE char *line = status_line(tid, key);

	assert_string_equal(line, expected);
}

/* The real, effective and saved uid are what decide who may send a thread signals. */
static void a_loan_for_files_leaves_the_other_ids(void **state UNUSED)
{
	AS_IDENTITY(&stranger, IDENTITY_FOR_FILES);

	assert_status(gettid(), "Uid:", "0\t0\t0\t4242");
	assert_status(gettid(), "Gid:", "0\t0\t0\t4343");
}

static void a_whole_loan_is_returned_whole(void **state UNUSED)
{
	AUTO_FREE char *capabilities = status_line(gettid(), "CapEff:");
	AUTO_FREE char *groups = status_line(gettid(), "Groups:");
	struct identity_loan loan = identity_borrow(&stranger, IDENTITY_WHOLE);

	assert_status(gettid(), "Uid:", "4242\t4242\t4242\t4242");
	assert_status(gettid(), "Gid:", "4343\t4343\t4343\t4343");
	assert_status(gettid(), "CapEff:", "0000000000000000");
	identity_return(&loan);
	assert_status(gettid(), "Uid:", "0\t0\t0\t0");
	assert_status(gettid(), "Gid:", "0\t0\t0\t0");
	assert_status(gettid(), "CapEff:", capabilities);
	assert_status(gettid(), "Groups:", groups);
}

static void *read_main_threads_ids(void *unused UNUSED)
{
	AS_IDENTITY(&stranger, IDENTITY_WHOLE);

	return status_line(getpid(), "Uid:");
}

static void a_loan_changes_no_other_thread(void **state UNUSED)
{
	AUTO_FREE void *ids = NULL;
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, read_main_threads_ids, NULL), 0);
	pthread_join(thread, &ids);
	assert_string_equal(ids, "0\t0\t0\t0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_loan_for_files_leaves_the_other_ids),
		cmocka_unit_test(a_whole_loan_is_returned_whole),
		cmocka_unit_test(a_loan_changes_no_other_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
