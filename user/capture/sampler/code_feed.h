/*
 * Keeps the branch emulator supplied with translated code, by following up where samples fell and
 * where traces ran out. Unless all samples are traced, the emulator is loaded once it is needed.
 *
 * This is all that the recorder knows of the emulator. It is implemented in the folder of the
 * architecture that is emulated.
 */
#pragma once

#include "capture/sampler/bpf_programs.h"
#include "capture/sampler/btf_subset.h"

struct code_feed;

/* The emulator's BPF object, whose kernel types are looked up together with the sampler's. */
struct bpf_image code_feed_emulator_image(void);

/* One sample in `interval` is traced. `sampler` is borrowed. */
struct code_feed *code_feed_new(const struct bpf_handles *sampler, uint32_t interval);
void code_feed_free(struct code_feed *feed);

/* To be shown every sample, with its process's mappings. `trace` is NULL if it has none. */
void code_feed_take(struct code_feed *feed, struct address_space *space, const struct event *sample,
		    const struct branch_part *trace);

/* The object is about to be closed, and another may get its index. */
void code_feed_forget(struct code_feed *feed, const struct object *object);

/* Adds what a reader should know: how much was translated, and what stood in the way. */
void code_feed_describe(const struct code_feed *feed, struct capture_info *info);
