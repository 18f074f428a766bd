/* Keeps the BPF emulator supplied with translated code, by following up where its traces ran out.
 */
#pragma once

#include "capture/bpf_programs.h"

struct code_feed;

int code_feed_open(const struct bpf_handles *handles, struct code_feed **out, struct error *err);
void code_feed_free(struct code_feed *feed);

/* To be shown every traced sample, with its process's mappings as they were at its time. */
void code_feed_take(struct code_feed *feed, struct address_space *space,
		    const struct raw_sample *sample, const struct branch_part *trace);

/* Adds what a reader should know: how much was translated, and whether anything stood in the way.
 */
void code_feed_describe(const struct code_feed *feed, struct capture_info *info);
