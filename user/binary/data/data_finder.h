/*
 * Finds the data behind the samples of one object. A function is decoded when first sampled, which
 * is cheap enough to do while recording; debug information is read only by data_finder_explain().
 */
#pragma once

#include "binary/data/datum.h"

struct cpu_state;
struct data_finder;

/* What a sample's registers say of its access, short of the address itself. Has no padding. */
struct register_clue {
	int64_t index_bytes; /* what its index register added */
	uint16_t flags;	     /* that conditional jumps depend on */
	bool has_index, has_flags;
	uint32_t unused;
};

struct data_answer {
	struct datum datum;
	uint64_t addr; /* of the instruction, if that is known */
	uint16_t size; /* of the access, likewise */
	bool is_store;
};

/* The object must outlive the finder. */
struct data_finder *data_finder_new(struct object *object);
void data_finder_free(struct data_finder *finder);
DEFINE_AUTO(data_finder)

/*
 * `addr` is the sample's, and `is_precise` says that it names the instruction that caused it.
 * Returns the runtime address of the data, or 0 if the registers no longer hold it.
 */
uint64_t data_finder_read_registers(struct data_finder *finder, uint64_t addr, bool is_precise,
				    const struct cpu_state *state, struct register_clue *out);

struct data_answer data_finder_explain(struct data_finder *finder, uint64_t addr, bool is_precise,
				       const struct register_clue *clue);

/* The object's types and variables; NULL if it has no debug information. */
const struct data_context *data_finder_context(struct data_finder *finder);
