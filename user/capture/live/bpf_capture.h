/* The part of a live recording that BPF does: its programs, its rings, and what they are told. */
#pragma once

#include "capture/live/bpf_programs.h"
#include "capture/live/drain.h"
#include "capture/live/live_maps.h"

struct bpf_capture;

/* What it works with, all borrowed. */
struct bpf_capture_config {
	const struct record_config *record;
	const struct target *target;
	struct drain *drain;
	struct resolver *resolver;
	struct capture_info *info; /* its events are planned; one is added for blocked time */
	struct sample_sink sink;
	event_fn *feed; /* takes a sample to the resolver */
	void *feed_context;
};

int bpf_capture_open(const struct bpf_capture_config *config, struct bpf_capture **out,
		     struct error *err);
void bpf_capture_free(struct bpf_capture *capture);

const struct bpf_programs *bpf_capture_programs(const struct bpf_capture *capture);

void bpf_capture_start(struct bpf_capture *capture);
void bpf_capture_stop(struct bpf_capture *capture);

/* Once the drain has delivered its last record. */
void bpf_capture_finish(struct bpf_capture *capture);

/* On the drain's thread. */
void bpf_capture_read(struct bpf_capture *capture);

/* Takes an item that bpf_capture_read() queued. */
void bpf_capture_deliver(struct bpf_capture *capture, const struct order_item *item);

/* To be shown every event but samples, after the resolver. */
void bpf_capture_follow(struct bpf_capture *capture, const struct event *event);

/* Takes every sample that the resolver hands on, on its way to the sink. */
void bpf_capture_take(struct bpf_capture *capture, const struct resolved_sample *sample);

/* Brings the info's losses up to date. */
void bpf_capture_count_losses(struct bpf_capture *capture);
