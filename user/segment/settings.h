/* What a segment finds out about its samples, and how large it may grow. */
#pragma once

#include "base/memory.h"

/* How much is found out about each sampled address. Each includes those before it. */
enum detail {
	DETAIL_OBJECTS,	  /* no symbols are read, and all code goes by the name of its object */
	DETAIL_FUNCTIONS, /* inlined ones too */
	DETAIL_LINES,
	DETAIL_CODE, /* that of hot functions, and hashes of their source */
};

struct late_names;

struct segment_settings {
	enum detail detail;
	bool with_types;	 /* keep what samples say of their data, and resolve it */
	bool skips_slow_sources; /* as in object_finish(), for a view that must not wait */

	/*
	 * If set, the code of the functions whose names hold this is kept, in place of the hot
	 * code. It is taken only from objects that are still open when the segment is closed.
	 */
	const char *code_name;

	size_t max_bytes; /* of memory, past which segment_is_full() */

	struct late_names *late; /* is told what settled objects could not name; or NULL */
};
