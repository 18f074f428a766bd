/*
 * Finds the data that each step of a function touches. Debug information says what some registers
 * and stack slots hold at some steps; this carries that forward along every path until nothing
 * changes, and keeps only what all paths agree on.
 */
#pragma once

#include "binary/data/data_code.h"
#include "binary/data/datum.h"

struct touched {
	struct datum datum;

	/* The address less its index, for when registers tell that. */
	uint32_t pointee;
	struct strided within;
};

/* Yields an entry for each step, to be freed; or NULL if the function is not described. */
struct touched *data_flow_run(const struct data_context *context, const struct data_code *code);
