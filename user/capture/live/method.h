/*
 * What recording with BPF needs of a machine, as far as that can be told without loading the
 * sampler. The recorder asks for the first need that is not met, and --doctor shows them all.
 */
#pragma once

#include "base/error.h"

struct bpf_finding {
	char text[256];	    /* where the need is not met, this completes "because ..." */
	const char *remedy; /* NULL if the need is met */
};

struct bpf_need {
	const char *topic;
	struct bpf_finding (*check)(void);
};

/* Ends with an empty row. Privileges come last, since gaining them mends nothing else. */
extern const struct bpf_need bpf_needs[];

/* Fails with the first obstacle and its remedy, in words that complete "because ...". */
int method_check_bpf(struct error *why_not);
