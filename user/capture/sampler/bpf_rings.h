/* Reads the BPF programs' rings, and turns their records into samples of the event stream. */
#pragma once

#include "capture/live/drain.h"
#include "capture/sampler/bpf_programs.h"

/* What the drain's items from these rings, and from perf's, hold. */
enum record_tag {
	TAG_PERF_RECORD,
	TAG_SAMPLE,	/* a struct sample_record and what follows it, then the stack's bytes */
	TAG_WAIT_STACK, /* the same, for a blocked thread */
	TAG_WAIT_SUM,	/* a struct wait_record */
};

struct bpf_rings;

int bpf_rings_open(const struct bpf_handles *handles, struct drain *drain, struct bpf_rings **out,
		   struct error *err);
void bpf_rings_free(struct bpf_rings *rings);

/* Queues the records in the rings. Runs on the drain's thread. */
void bpf_rings_read(struct bpf_rings *rings);

/* Points into the record and into itself. */
struct bpf_sample {
	struct event event;
	struct stack_copy copy;
	const struct branch_part *branches; /* or NULL */
};

void bpf_sample_decode(const struct sample_record *record, struct bpf_sample *out);
