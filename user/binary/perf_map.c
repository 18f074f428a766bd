#include "binary/perf_map.h"

#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/intern.h"
#include "binary/range_map.h"

enum {
	MAX_LINE_BYTES = 64 << 10,
	MAX_FILE_BYTES = 1 << 30,

	/* An update sorts every entry, so a larger map is updated less often. */
	PAUSE_NS = 1000000,
	PAUSE_NS_PER_ENTRY = 5000
};

struct perf_map {
	struct perf_map_origin origin; /* without access once closed */
	int fd;
	off_t offset;
	bool is_in_long_line;
	uint64_t next_update_ns;

	struct intern *names;
	struct symbol *symbols;
	struct range_map by_addr;
};

struct perf_map *perf_map_new(const struct perf_map_origin *origin)
{
	struct perf_map *map = NEW(struct perf_map);

	map->fd = -1;
	map->names = intern_new();
	if (origin) {
		map->origin = *origin;
		file_access_share(origin->access);
	}
	return map;
}

static void release_file(struct perf_map *map)
{
	fd_cleanup(&map->fd);
	map->fd = -1;
	file_access_free(TAKE(map->origin.access));
}

void perf_map_free(struct perf_map *map)
{
	if (!map)
		return;
	release_file(map);
	intern_free(map->names);
	arrfree(map->symbols);
	range_map_clear(&map->by_addr);
	free(map);
}

static int hex_digit(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

/* Reads a number, with or without "0x", and the blanks after it. Another field must follow. */
static bool hex_field(const char **cursor, const char *end, uint64_t *out)
{
	const char *at = *cursor;
	uint64_t value = 0;

	if (end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x')
		at += 2;

	const char *digits = at;
	for (int digit; at < end && (digit = hex_digit(*at)) >= 0 && !(value >> 60); at++)
		value = value << 4 | digit;

	const char *blanks = at;
	while (at < end && (*at == ' ' || *at == '\t'))
		at++;
	*out = value;
	*cursor = at;
	return digits < blanks && blanks < at && at < end;
}

static void parse_line(struct perf_map *map, const char *at, const char *end)
{
	struct symbol symbol;

	while (end > at && (end[-1] == '\r' || end[-1] == ' '))
		end--;
	if (!hex_field(&at, end, &symbol.start) || !hex_field(&at, end, &symbol.size) || !*at)
		return;
	symbol.name = intern_get(map->names, intern_bytes(map->names, at, end - at));
	range_map_add(&map->by_addr, symbol.start, symbol.start + symbol.size,
		      arrlenu(map->symbols));
	arrput(map->symbols, symbol);
}

size_t perf_map_parse(struct perf_map *map, const char *text, size_t size)
{
	size_t used = 0;

	for (const char *end; (end = memchr(text + used, '\n', size - used));
	     used = end + 1 - text) {
		if (!map->is_in_long_line)
			parse_line(map, text + used, end);
		map->is_in_long_line = false;
	}
	if (size - used < MAX_LINE_BYTES)
		return used;
	map->is_in_long_line = true;
	return size;
}

static int open_file(const struct perf_map_origin *origin)
{
	AUTO_FREE char *path = xasprintf("/tmp/perf-%d.map", origin->inner_pid);
	AUTO_FD int fd = file_access_open(origin->access, path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || status.st_mtime < origin->earliest)
		return -1;
	if (origin->owner != (uid_t)-1 && status.st_uid != origin->owner && status.st_uid != 0)
		return -1;
	return TAKE_FD(fd);
}

void perf_map_open(struct perf_map *map)
{
	if (map->fd < 0 && map->origin.access)
		map->fd = open_file(&map->origin);
}

/* Until the writer has ended, a last line without a newline may be only half written. */
static void read_new_lines(struct perf_map *map, bool is_complete)
{
	perf_map_open(map);
	if (map->fd < 0)
		return;

	AUTO_FREE char *text = xmalloc(MAX_LINE_BYTES);
	for (size_t used = 1; used && map->offset < MAX_FILE_BYTES; map->offset += (off_t)used) {
		ssize_t size = pread(map->fd, text, MAX_LINE_BYTES, map->offset);

		if (size <= 0)
			break;
		used = perf_map_parse(map, text, size);
		if (!used && is_complete && !map->is_in_long_line)
			parse_line(map, text, text + size);
	}
}

void perf_map_update(struct perf_map *map)
{
	read_new_lines(map, false);
	map->next_update_ns =
		clock_now_ns() + PAUSE_NS + arrlenu(map->symbols) * PAUSE_NS_PER_ENTRY;
}

void perf_map_close(struct perf_map *map)
{
	read_new_lines(map, true);
	release_file(map);
}

bool perf_map_find(struct perf_map *map, uint64_t addr, struct symbol *out)
{
	if (map->origin.access && clock_now_ns() >= map->next_update_ns)
		perf_map_update(map);

	uint32_t index = range_map_find(&map->by_addr, addr);
	if (index != NO_ID)
		*out = map->symbols[index];
	return index != NO_ID;
}
