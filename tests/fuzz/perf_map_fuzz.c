/* A perf map's text, and kallsyms', which perf's build-id cache may supply. */
#include <string.h>

#include "base/array.h"
#include "binary/kernel/kallsyms.h"
#include "binary/perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data;
	AUTO(perf_map) *map = perf_map_new(NULL);
	size_t used = perf_map_parse(map, text, size / 2);
	struct symbol symbol;

	perf_map_find(map, 0, &symbol);
	perf_map_parse(map, text + used, size - used);
	for (uint64_t addr = 1; addr; addr <<= 1)
		if (perf_map_find(map, addr, &symbol) &&
		    (addr - symbol.start >= symbol.size || !symbol.name[0]))
			abort();

	AUTO(kallsyms) *list = kallsyms_parse(strndup(text, size), &(struct idmap){ 0 });
	array_for_each(function, list->functions.symbols)
		kallsyms_part_at(list, function->start);
	return 0;
}
