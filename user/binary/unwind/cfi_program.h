/* Runs the instructions of call frame information, keeping only what an unwind rule holds. */
#pragma once

#include "binary/unwind/unwind_builder.h"

enum cfi_column {
	COLUMN_RA,
	COLUMN_FP,
	COLUMN_BASE,
	COLUMN_SP,
	COLUMN_OTHER,
};

struct cfi_saved {
	int16_t offset;
	uint8_t place;	     /* enum unwind_place */
	bool is_in_red_zone; /* it was stored below the stack pointer */
};

enum cfi_cfa_form {
	CFA_UNSUPPORTED,
	CFA_DIRECT,
	CFA_DEREF,
	CFA_PLT, /* a word further from byte `addend` of each 16-byte slot on */
};

struct cfi_state {
	int64_t offset;
	uint8_t form; /* enum cfi_cfa_form */
	uint8_t reg;  /* its slot, or SLOT_NONE */
	uint8_t addend;
	struct cfi_saved saved[COLUMN_OTHER + 1];
};

/* What a CIE sets up for its functions. */
struct cfi_prologue {
	const struct arch *arch;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	bool is_signal_frame;
	struct cfi_state initial;
};

/* Sets `initial` from the other fields and a CIE's instructions. False if those are malformed. */
bool cfi_run_prologue(struct cfi_prologue *prologue, struct reader program);

/* Adds a function's rows to the layer. Code past a malformed instruction is UNWIND_UNSUPPORTED. */
void cfi_run_function(struct unwind_builder *builder, const struct cfi_prologue *prologue,
		      struct reader program, uint64_t start, uint64_t end);
