#include "tests/support/scratch_root.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"

struct scratch_root *scratch_root_new(void)
{
	struct scratch_root *root = NEW(struct scratch_root);

	root->path = xstrdup("/tmp/bpfprof-root-XXXXXX");
	if (!mkdtemp(root->path))
		abort();
	root->fd = open(root->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fchmod(root->fd, 0755) < 0 || mkdirat(root->fd, "tmp", 0755) < 0)
		abort();
	return root;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
			struct FTW *walk UNUSED)
{
	return remove(path);
}

void scratch_root_free(struct scratch_root *root)
{
	nftw(root->path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	close(root->fd);
	free(root->path);
	free(root);
}

void scratch_root_append(const struct scratch_root *root, const char *name, const char *text)
{
	AUTO_FD int fd = openat(root->fd, name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);

	if (file_write_all(fd, text, strlen(text)) < 0)
		abort();
}
