#include "base/radix_sort.h"

#include <string.h>

enum {
	DIGIT_BITS = 11,
	RADIX = 1 << DIGIT_BITS,
	/* Up to this many records, clearing and summing the counts would cost more than sorting. */
	MAX_INSERTED = 48,
};

static inline uint64_t key_of(const char *record)
{
	uint64_t key;

	memcpy(&key, record, sizeof(key));
	return key;
}

/* The bits in which some keys differ, or 0 if the records are in order already. */
static uint64_t bits_to_sort_by(const char *records, size_t count, size_t size)
{
	uint64_t differing = 0;
	bool is_sorted = true;

	for (size_t i = 1; i < count; i++, records += size) {
		differing |= key_of(records) ^ key_of(records + size);
		is_sorted &= key_of(records) <= key_of(records + size);
	}
	return is_sorted ? 0 : differing;
}

static void sort_by_insertion(char *to, const char *from, size_t count, size_t size)
{
	for (size_t i = 0; i < count; i++, from += size) {
		size_t place = i;

		while (place && key_of(to + (place - 1) * size) > key_of(from))
			place--;
		memmove(to + (place + 1) * size, to + place * size, (i - place) * size);
		memcpy(to + place * size, from, size);
	}
}

static void sort_by_digit(char *to, const char *from, size_t count, size_t size, unsigned shift)
{
	size_t places[RADIX + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		places[(key_of(from + i * size) >> shift) % RADIX + 1]++;
	for (size_t digit = 1; digit < RADIX; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++, from += size)
		memcpy(to + places[(key_of(from) >> shift) % RADIX]++ * size, from, size);
}

void radix_sort(void *records, size_t count, size_t size)
{
	uint64_t bits = bits_to_sort_by(records, count, size);

	if (!bits)
		return;

	AUTO_FREE char *spare = xmalloc(count * size);
	char *from = records, *to = spare;

	if (count <= MAX_INSERTED) {
		sort_by_insertion(spare, records, count, size);
		from = spare;
		bits = 0;
	}
	while (bits) {
		unsigned shift = __builtin_ctzll(bits);
		char *sorted = to;

		sort_by_digit(to, from, count, size, shift);
		to = from;
		from = sorted;
		bits &= ~((uint64_t)(RADIX - 1) << shift);
	}
	if (from != records)
		memcpy(records, from, count * size);
}
