/* A function's steps and the jumps among them; and which step a sample was waiting for. */
#pragma once

#include "base/idmap.h"
#include "binary/data/data_step.h"
#include "binary/object.h"

enum {
	MAX_SUSPECTS = 8,
};

/* How a step is tied to others. Each is the index of a step, or NO_ID. */
struct step_links {
	uint32_t target;       /* of its direct jump, within the function */
	uint32_t last_jumper;  /* that jumps here */
	uint32_t prior_jumper; /* that jumps to the same target as this one */
	bool follows_on;       /* the step above can run just before it */
};

struct data_code {
	const struct arch_data *arch;
	struct symbol symbol;
	struct data_step *steps;  /* growable array */
	struct step_links *links; /* for each step */
};

/* `bytes` holds symbol->size of them. */
struct data_code *data_code_new(const struct arch_data *arch, const struct symbol *symbol,
				const uint8_t *bytes);

/* NULL if the code is not at hand, is over a mebibyte long, or is of a kind that is not traced. */
struct data_code *data_code_read(struct object *object, const struct symbol *symbol);

void data_code_free(struct data_code *code);
DEFINE_AUTO(data_code)

/* The step that starts at an address, or NO_ID. */
uint32_t data_code_find(const struct data_code *code, uint64_t addr);

/* The steps that touch data and can have been the last to end before a sample. */
struct suspects {
	uint32_t steps[MAX_SUSPECTS];
	uint32_t count;
	bool has_others; /* the last step may also have touched none, or be none of these */
};

/*
 * An interrupt waits for the instruction in progress, so its sample names the one after. `flags`,
 * from the architecture's jump_flags() or NULL, rules out jumps that would have gone the other way.
 */
struct suspects data_code_suspects(const struct data_code *code, uint32_t sampled,
				   const uint16_t *flags);
