/* How the search for a sample's data can end. These values are saved in profiles. */
#pragma once

#include <stdbool.h>

enum data_outcome {
	DATA_RESOLVED,

	/* Memory was touched, but its type is not known. */
	DATA_NO_DEBUG_INFO,
	DATA_UNTYPED_POINTER,
	DATA_OUTSIDE_TYPE,
	DATA_UNKNOWN_INDEX,
	DATA_TEMPORARY,
	DATA_UNNAMED,
	DATA_SEVERAL, /* paths that join at the sample end in different accesses */
	DATA_UNREAD,  /* a memory sample, in code that is not at hand */

	/* It is not known whether memory was touched. */
	DATA_PERHAPS, /* only some of the paths that join at the sample end in an access */
	DATA_NO_CODE,
	DATA_NO_BINARY,

	DATA_NONE,
	DATA_OUTCOME_COUNT,
};

enum memory_region {
	REGION_UNKNOWN,
	REGION_GLOBAL,
	REGION_STACK,
	REGION_HEAP,
	REGION_THREAD_LOCAL, /* per-CPU data too */
	REGION_COUNT,
};

static inline bool data_was_touched(enum data_outcome outcome)
{
	return outcome < DATA_PERHAPS;
}
