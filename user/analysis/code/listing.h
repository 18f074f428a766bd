/* Chooses the code to annotate, and spreads a selection's samples over its instructions. */
#pragma once

#include "analysis/code/instruction.h"
#include "analysis/selection.h"

struct listed_instruction {
	struct instruction instruction; /* without code, only its address is set */
	struct weight weight;
	uint32_t frame; /* frames: the innermost */
};

/* One symbol, or those parts of it that were inlined from the function that was asked for. */
struct listing {
	const struct code *code; /* NULL if there is none, and only sampled addresses are listed */
	uint32_t function;	 /* functions: the symbol */
	uint32_t inlined; /* functions: what was asked for, if that is not the symbol; or none */
	bool is_loose;	  /* it gathers an object's addresses that lie in no known function */
	struct weight weight;
	uint32_t *sampled; /* growable array of locations */
};

struct listings {
	const struct profile *profile;
	struct listing *items;	/* growable array, heaviest first */
	struct weight *weights; /* for each location */
	uint32_t *chosen; /* for each frame, the outermost function asked for in its chain, or NO_ID
			   */
};

/*
 * With a name, every copy of the functions so named, or failing that of those whose names contain
 * it, sampled or not. With NULL, every sampled symbol.
 */
struct listings *listings_new(const struct selection *selection, const char *name);
void listings_free(struct listings *listings);
DEFINE_AUTO(listings)

/* In order of address: a growable array to be freed. */
struct listed_instruction *listing_instructions(const struct listings *listings,
						const struct listing *listing);
