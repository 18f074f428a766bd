#include "binary/kernel/kernel_module.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

/* Of the name within the brackets. */
static int bare_length(const char *name)
{
	return (int)strcspn(name + 1, "]");
}

/* Each line is "NAME SIZE USES USERS STATE 0xADDRESS". */
uint64_t kernel_module_base(const char *name)
{
	FILE *list = fopen("/proc/modules", "re");
	AUTO_FREE char *line = NULL;
	int length = bare_length(name);
	uint64_t base = 0;

	if (!list)
		return 0;
	for (size_t capacity = 0; !base && getline(&line, &capacity, list) > 0;) {
		const char *addr = strstr(line, " 0x");

		if (addr && strncmp(line, name + 1, length) == 0 && line[length] == ' ')
			base = strtoull(addr, NULL, 16);
	}
	fclose(list);
	return base;
}

struct build_id kernel_module_build_id(const char *name)
{
	AUTO_FREE char *path = name ? xasprintf("/sys/module/%.*s/notes/.note.gnu.build-id",
						bare_length(name), name + 1)
				    : xstrdup("/sys/kernel/notes");
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint8_t notes[4096];
	ssize_t size = fd < 0 ? 0 : read(fd, notes, sizeof(notes));

	return build_id_from_notes(notes, MAX(size, 0));
}
