/* The hash by which a linker tells one build of a file from every other. */
#pragma once

#include "base/memory.h"

enum {
	BUILD_ID_MAX = 20,
	BUILD_ID_TEXT_SIZE = 2 * BUILD_ID_MAX + 1
};

struct build_id {
	uint8_t size; /* 0 if there is none */
	uint8_t bytes[BUILD_ID_MAX];
};

/* A longer id is cut short. */
struct build_id build_id_of(const void *bytes, size_t size);

/* The id among some ELF notes, if there is one. */
struct build_id build_id_from_notes(const void *notes, size_t size);

/* False if either is empty. Trailing zeros do not count, since perf pads short ids with them. */
bool build_id_matches(const struct build_id *a, const struct build_id *b);

/* Lower-case hex. Returns `text`. */
char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]);

/* The reverse. False if it is not such text. */
bool build_id_parse(const char *hex, struct build_id *out);

/* "FOLDER/.build-id/ab/cdef...SUFFIX", to be freed. */
char *build_id_path(const struct build_id *id, const char *folder, const char *suffix);
