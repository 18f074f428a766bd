#include "capture/events/perf_ring.h"

#include <string.h>
#include <sys/mman.h>

int perf_ring_map(struct perf_ring *ring, int fd, size_t size)
{
	void *memory = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return -1;
	*ring = (struct perf_ring){ .fd = fd, .control = memory };
	return 0;
}

void perf_ring_unmap(struct perf_ring *ring)
{
	if (ring->control)
		munmap(ring->control, ring->control->data_offset + ring->control->data_size);
	ring->control = NULL;
}

void perf_ring_begin(struct perf_ring *ring)
{
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

bool perf_ring_peek(struct perf_ring *ring, struct perf_event_header *header)
{
	if (ring->position == ring->head) {
		__atomic_store_n(&ring->control->data_tail, ring->position, __ATOMIC_RELEASE);
		return false;
	}
	perf_ring_copy(ring, 0, header, sizeof(*header));
	return true;
}

void perf_ring_skip(struct perf_ring *ring, const struct perf_event_header *header)
{
	ring->position += header->size;
}

void perf_ring_copy(const struct perf_ring *ring, size_t offset, void *to, size_t size)
{
	const char *data = (const char *)ring->control + ring->control->data_offset;
	size_t start = (ring->position + offset) & (ring->control->data_size - 1);
	size_t before_end = MIN(size, ring->control->data_size - start);

	memcpy(to, data + start, before_end);
	memcpy((char *)to + before_end, data, size - before_end);
}
