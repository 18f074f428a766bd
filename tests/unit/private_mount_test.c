/* The copier's limits, with openers that stand in for a FUSE server. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "binary/private_mount.h"

enum {
	FILE_BYTES = 1000
};

static int open_at_once(int root_fd UNUSED, const char *path, struct stat *status)
{
	int fd = memfd_create(path, 0);

	return ftruncate(fd, FILE_BYTES) == 0 && fstat(fd, status) == 0 ? fd : -1;
}

static int never_answer(int root_fd UNUSED, const char *path UNUSED, struct stat *status UNUSED)
{
	return pause();
}

static int copy(struct mount_copier *copier, file_opener_fn *open_file, dev_t mount)
{
	struct copy_request request = { .open_file = open_file, .path = "file", .mount = mount };
	struct stat status;

	return mount_copier_copy(copier, &request, &status);
}

static void open_copies_share_a_budget(void **state UNUSED)
{
	AUTO(mount_copier) *copier = mount_copier_new((struct copy_limits){ 2500, 60000 });
	AUTO_FD int first = copy(copier, open_at_once, 1);
	int second = copy(copier, open_at_once, 2);

	assert_true(mount_copier_made(copier, first) && mount_copier_made(copier, second));
	assert_int_equal(copy(copier, open_at_once, 3), -1);

	close(second);
	AUTO_FD int stranger = memfd_create("stranger", 0);
	assert_int_equal(stranger, second);
	assert_false(mount_copier_made(copier, stranger));

	AUTO_FD int third = copy(copier, open_at_once, 3);
	assert_true(mount_copier_made(copier, third));
}

static void a_stalled_mount_is_left_alone_and_its_child_is_reaped(void **state UNUSED)
{
	AUTO(mount_copier) *copier = mount_copier_new((struct copy_limits){ 2500, 1000 });

	assert_int_equal(copy(copier, never_answer, 1), -1);
	assert_int_equal(copy(copier, open_at_once, 1), -1);

	AUTO_FD int elsewhere = copy(copier, open_at_once, 2);
	assert_true(elsewhere >= 0);
	assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(open_copies_share_a_budget),
		cmocka_unit_test(a_stalled_mount_is_left_alone_and_its_child_is_reaped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
