#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <sys/stat.h>

#include "binary/file_access.h"
#include "tests/support/scratch_root.h"

static bool can_open(const struct file_access *access, const char *path)
{
	AUTO_FD int fd = file_access_open(access, path);

	return fd >= 0;
}

static void stays_inside_the_root(void **state UNUSED)
{
	AUTO(scratch_root) *root = scratch_root_new();
	AUTO(file_access) *access = file_access_at(root->path, NULL);

	scratch_root_append(root, "tmp/inside", "text");
	assert_int_equal(symlinkat("/tmp/inside", root->fd, "link"), 0);
	assert_int_equal(symlinkat("/etc/passwd", root->fd, "way-out"), 0);
	assert_true(can_open(access, "/link"));
	assert_true(can_open(access, "/../../tmp/inside"));
	assert_false(can_open(access, "/way-out"));
	assert_false(can_open(access, "/../../etc/passwd"));
}

static void opens_only_regular_files(void **state UNUSED)
{
	AUTO(scratch_root) *root = scratch_root_new();
	AUTO(file_access) *access = file_access_at("/", NULL);
	AUTO_FREE char *fifo = xasprintf("%s/fifo", root->path);

	assert_int_equal(mkfifo(fifo, 0644), 0);
	assert_false(can_open(access, fifo));
	assert_false(can_open(access, root->path));
	assert_false(can_open(access, "/dev/zero"));
	assert_false(can_open(access, "/proc/self/status"));
	assert_false(can_open(access, "/proc/self/exe"));
}

static void has_only_the_users_rights(void **state UNUSED)
{
	AUTO(scratch_root) *root = scratch_root_new();
	AUTO(file_access) *nobody =
		file_access_at(root->path, &(struct identity){ 65534, 65534, NULL });

	scratch_root_append(root, "public", "text");
	scratch_root_append(root, "closed", "text");
	assert_int_equal(fchmodat(root->fd, "public", 0644, 0), 0);
	assert_int_equal(fchmodat(root->fd, "closed", 0040, 0), 0);
	assert_true(can_open(nobody, "/public"));
	assert_false(can_open(nobody, "/closed"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stays_inside_the_root),
		cmocka_unit_test(opens_only_regular_files),
		cmocka_unit_test(has_only_the_users_rights),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
