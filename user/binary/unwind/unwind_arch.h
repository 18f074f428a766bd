/* The part of an architecture's table that gives rows to code which has no call frame information.
 */
#pragma once

#include "binary/unwind/unwind_go.h"

enum pattern_anchor {
	PATTERN_ANYWHERE,
	PATTERN_AFTER_FUNCTION,
	/* Its first byte is a return address, so the look-up is for the byte before. */
	PATTERN_RETURNED_TO,
};

/* Code of a C library that is known by its bytes. It starts a function, or lies between two. */
struct unwind_pattern {
	const struct unwind_rule *rule;
	const char *bytes;
	uint8_t size;
	uint8_t anchor;	      /* enum pattern_anchor */
	uint8_t covered_size; /* how far from its start the rule holds */
};

struct arch_unwind {
	/* Turns a Go function's frame sizes into rows. */
	void (*add_go_function)(struct unwind_builder *builder, struct go_function *function,
				enum go_role role);

	/* Adds the rows of a section of PLT stubs. */
	unwind_add_fn *add_plt;

	/* Works rows out from the instructions that lie between two described functions; or NULL.
	 */
	unwind_add_fn *infer;

	/* Whether the code begins as the entry point of a program does. */
	bool (*starts_program)(const struct arch *arch, struct code_span code);

	const struct unwind_pattern *patterns;
	size_t pattern_count;
};
