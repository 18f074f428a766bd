/* Parses the text of /proc/PID/maps in place, allocating nothing. */
#pragma once

#include "base/memory.h"

struct maps_line {
	uint64_t start, end, file_offset, inode;
	uint32_t major, minor;
	bool is_readable, is_writable, is_executable, is_shared;
	const char *path; /* in the text, with \012 unescaped; empty for anonymous memory */
};

struct maps_parser {
	char *at, *end; /* the text, which is overwritten; *end must be writable too */
};

/* Yields the next well-formed line, passing over any other. False at the end. */
bool maps_parser_next(struct maps_parser *parser, struct maps_line *line);
