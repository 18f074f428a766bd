/*
 * Keeps BPF's view of each address space. A mapping is published once a sample has needed it, and
 * withdrawn when another takes its place. BPF hears of that late, so the publisher also cuts the
 * stacks that were walked by the old mapping's rules in between.
 */
#pragma once

#include "base/idmap.h"
#include "bpf/abi.h"
#include "capture/resolver.h"
#include "capture/sampler/row_upload.h"

struct publisher;

/* Borrows both. */
struct publisher *publisher_new(int spaces_map_fd, struct row_upload *rows);
void publisher_free(struct publisher *publisher);

/* To be shown each new mapping, and told when a process has called exec or has ended. The first
 * returns whether a range was withdrawn. */
bool publisher_follow(struct publisher *publisher, const struct event *event);
void publisher_forget(struct publisher *publisher, pid_t pid);

/* The epochs that address spaces have now, as the keys of a map that is to be cleared. */
struct idmap publisher_live_epochs(const struct publisher *publisher);

/* Cuts the sample's user chain after its first frame that was stepped over by a stale rule. */
void publisher_check(const struct publisher *publisher, const struct sample_record *record,
		     struct raw_sample *sample);

/*
 * To be shown each sample of a live process. Publishes the mappings and rows that its walk found
 * missing, and whether the process's stacks are better copied.
 */
void publisher_learn(struct publisher *publisher, const struct sample_record *record,
		     const struct resolved_sample *sample);
