/*
 * A part of a file that describes whole functions, such as .eh_frame or Go's table. It lists them
 * in address order and can be entered anywhere, so a window costs only what its own functions cost.
 */
#pragma once

#include "binary/unwind/unwind_builder.h"

/* `index` counts the source's functions. */
struct unwind_source_operations {
	uint64_t (*start_of)(const void *self, size_t index);
	bool (*bounds_of)(void *self, size_t index, struct address_range *out); /* if well formed */
	void (*add_rows_of)(void *self, size_t index, struct unwind_builder *builder);
	void (*free)(void *self); /* may be NULL */
};

/* One that is all zeros describes nothing. */
struct unwind_source {
	const struct unwind_source_operations *operations;
	void *self;
	size_t function_count;
};

void unwind_source_release(struct unwind_source *source);

/* Adds the functions in and beside the window that no earlier source described, and their rows. */
void unwind_source_compile(const struct unwind_source *source, struct unwind_builder *builder);

/* The bounds of the function around `addr`, whatever the builder's window. */
bool unwind_source_function(const struct unwind_source *source,
			    const struct unwind_builder *builder, uint64_t addr,
			    struct address_range *out);
