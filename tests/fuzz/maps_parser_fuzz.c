#include <assert.h>
#include <string.h>

#include "process/maps_parser.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = memcpy(xmalloc(size + 1), data, size);
	struct maps_parser parser = { text, text + size };
	struct maps_line line;

	while (maps_parser_next(&parser, &line)) {
		assert(line.start < line.end);
		assert(line.path > text && line.path + strlen(line.path) <= text + size);
	}
	return 0;
}
