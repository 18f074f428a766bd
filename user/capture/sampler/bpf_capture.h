/* The part of a live recording that BPF does: its programs, its rings, and what they are told. */
#pragma once

#include "capture/live/drain.h"
#include "capture/sampler/bpf_programs.h"

struct bpf_capture;

/* What it works with, all borrowed. */
struct bpf_capture_config {
	const struct record_config *record;
	const struct target *target;
	struct drain *drain;
	struct capture_info *info; /* with its events planned */
};

int bpf_capture_open(const struct bpf_capture_config *config, struct bpf_capture **out,
		     struct error *err);
void bpf_capture_free(struct bpf_capture *capture);

const struct bpf_programs *bpf_capture_programs(const struct bpf_capture *capture);

void bpf_capture_start(struct bpf_capture *capture);
void bpf_capture_stop(struct bpf_capture *capture);

/* Once the drain has stopped, and all that it read has been collected. */
void bpf_capture_finish(struct bpf_capture *capture);

/* On the drain's thread. */
void bpf_capture_read(struct bpf_capture *capture);

/* The event of an item that bpf_capture_read() queued, valid as long as the item. */
const struct event *bpf_capture_decode(struct bpf_capture *capture, const struct order_item *item);

/* As in struct source_operations. A sample must be the one that was last decoded. */
void bpf_capture_learn(struct bpf_capture *capture, struct tasks *tasks, const struct event *event,
		       const struct resolved_sample *sample);
void bpf_capture_forget(struct bpf_capture *capture, const struct object *object);

/* Brings the info's losses up to date, and does what else is due. */
void bpf_capture_poll(struct bpf_capture *capture);
