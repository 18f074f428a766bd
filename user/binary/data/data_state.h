/* What is known of the registers and the stack between two steps, and how a step changes it. */
#pragma once

#include "binary/data/data_flow.h"
#include "binary/data/data_value.h"

enum {
	MAX_SLOTS = 48
};

/* A value that was stored in the frame. */
struct slot {
	int64_t offset; /* from the CFA */
	struct value value;
};

struct data_state {
	struct value regs[REG_COUNT];
	uint32_t slot_count;
	struct slot slots[MAX_SLOTS];
};

/* What running a function's steps needs. */
struct data_machine {
	const struct arch_data *arch;
	const struct data_context *context;
	const struct binding *locals; /* growable array of the bindings that are in memory */
};

/* A copy of this many bytes is enough for all but data_state_step(), which alone adds slots. */
static inline size_t data_state_size(const struct data_state *state)
{
	return offsetof(struct data_state, slots) + state->slot_count * sizeof(struct slot);
}

/* Nothing is known. */
void data_state_reset(struct data_state *state);

/* Returns whether `state` changed. */
bool data_state_meet(const struct data_machine *machine, struct data_state *state,
		     const struct data_state *other);

/* Also tells what the step touched, if it touches data. */
void data_state_step(const struct data_machine *machine, struct data_state *state,
		     const struct data_step *step, struct touched *out);
