/*
 * Translates the instruction at a place, mostly without decoding it. Decoding is the larger part of
 * the work, and compiled code uses the same few thousand instructions over and over, but for their
 * displacements. So each translation is kept as a pattern, to be copied with another displacement.
 */
#pragma once

#include "base/idmap.h"
#include "capture/x86_emulator/translate.h"

/* What a translated instruction's displacement leads to. */
enum code_lead {
	LEAD_NOWHERE,
	LEAD_CODE,    /* it is a direct jump or call */
	LEAD_POINTER, /* it jumps or calls through a pointer at a fixed place */
};

struct translated {
	uint64_t target;  /* the place that it leads to */
	uint8_t length;	  /* 0 if no valid instruction starts there */
	uint8_t op_count; /* at least 1 */
	uint8_t flow;	  /* enum code_flow */
	uint8_t lead;	  /* enum code_lead */
};

enum {
	OPENING_HASH_BITS = 12
};

/* One that is all zeros is ready for use. */
struct translator {
	uint8_t head_sizes[1 << OPENING_HASH_BITS]; /* a bit for each, by how such heads open */
	struct idmap pattern_by_key;
	struct instruction_pattern *patterns; /* growable array */
	struct trace_op *ops;		      /* growable array: those of the patterns */
};

void translator_clear(struct translator *translator);

/* The addresses of `code` are places. */
struct translated translator_run(struct translator *translator, const struct x86_code *code,
				 uint32_t place, struct trace_op ops[MAX_OPS_PER_INSTRUCTION]);
