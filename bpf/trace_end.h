/* Why an emulated branch trace ended. These values are saved in profiles. */
#pragma once

enum trace_end {
	TRACE_NONE,	      /* no trace was tried for this sample */
	TRACE_FULL,	      /* reached the limit on records */
	TRACE_STEP_LIMIT,     /* reached the limit on instructions */
	TRACE_NOT_DECODED,    /* code that the loader had not yet decoded */
	TRACE_UNKNOWN_BRANCH, /* a branch on a value that is not known */
	TRACE_UNKNOWN_STORE,  /* a store to an address that is not known */
	TRACE_SYSTEM_CALL,
	TRACE_UNREADABLE,   /* a page that is absent, or a device's */
	TRACE_UNMODELLED,   /* an instruction whose effects cannot be bounded */
	TRACE_STORES_FULL,  /* touched more memory than the private copy holds */
	TRACE_MUTABLE_CODE, /* generated or patched code, which may differ from any file */
	TRACE_END_COUNT,
};
