/* The ring buffer of one perf event. It borrows the event's descriptor. */
#pragma once

#include <linux/perf_event.h>

#include "base/memory.h"

struct perf_ring {
	int fd;
	struct perf_event_mmap_page *control;
	uint64_t position, head;
};

/* `size` is a power of two. Returns -1 with errno set. */
int perf_ring_map(struct perf_ring *ring, int fd, size_t size);
void perf_ring_unmap(struct perf_ring *ring);

/* Reading: after begin(), peek at each record and then skip it. The last peek frees their space. */
void perf_ring_begin(struct perf_ring *ring);
bool perf_ring_peek(struct perf_ring *ring, struct perf_event_header *header);
void perf_ring_skip(struct perf_ring *ring, const struct perf_event_header *header);

/* Copies part of the present record, which may wrap around the ring's end. */
void perf_ring_copy(const struct perf_ring *ring, size_t offset, void *to, size_t size);
