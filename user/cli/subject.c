#include "cli/subject.h"

#include <fcntl.h>

#include "base/array.h"
#include "base/file.h"
#include "cli/hint.h"

static char *name_ids(const pid_t *ids, const char *one, const char *several)
{
	if (arrlenu(ids) == 1)
		return xasprintf("%s %d", one, ids[0]);
	return xasprintf("%zu %s", arrlenu(ids), several);
}

char *subject_name(const struct options *options)
{
	const struct record_config *record = &options->record;

	if (record->pids)
		return name_ids(record->pids, "process", "processes");
	if (record->tids)
		return name_ids(record->tids, "thread", "threads");
	if (record->cgroup_path)
		return xasprintf("cgroup %s", record->cgroup_path);
	return xstrdup(record->whole_system ? "the whole system" : options->command[0]);
}

/* NULL for a kernel thread, or for a process whose main thread has exited. */
static char *command_line_of(pid_t pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/cmdline", pid);
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_FILE_BYTES struct file_bytes bytes = { 0 };
	struct error ignored;

	if (fd < 0 || file_load(fd, &bytes, &ignored) < 0)
		return NULL;

	/* A server that has rewritten its title leaves a run of NULs after it, or none at all. */
	size_t size = bytes.size;
	while (size && !bytes.data[size - 1])
		size--;
	AUTO_FREE char *text = memcpy(xcalloc(size + 1, 1), bytes.data, size);
	AUTO_ARRAY char **words = NULL;
	for (char *word = text; word < text + size; word += strlen(word) + 1)
		arrput(words, word);
	arrput(words, NULL);
	return size ? shell_join(words) : NULL;
}

char *subject_command(const struct options *options)
{
	const pid_t *ids = options->record.pids ?: options->record.tids;

	if (!options_attach(options))
		return shell_join(options->command);
	return (arrlenu(ids) == 1 ? command_line_of(ids[0]) : NULL) ?: subject_name(options);
}
