/* Go's function table as a source of unwind rows. It gives the size of the frame at each address.
 */
#pragma once

#include "binary/go_table.h"
#include "binary/unwind/unwind_source.h"

/* What a function of the runtime does to the stack that its frame sizes do not show. */
enum go_role {
	GO_PLAIN,
	/* Goes on to a stack of the scheduler, and never back: the goroutine may run elsewhere. */
	GO_LEAVES_STACK,
	/*
	 * Calls on another stack and comes back. Up to Go 1.20 these have no frame, so the frame
	 * pointer is their caller's and the walk passes over that one runtime function.
	 */
	GO_BORROWS_STACK,
	GO_INTERRUPTS,	   /* the signal handler fakes a call to it, from any instruction */
	GO_HANDLES_SIGNAL, /* Go stops here, but a signal frame leads on */
};

/* Borrows `table`, which may be NULL. */
struct unwind_source unwind_go_source(const struct go_table *table);
