/*
 * The one bounds-checked reader of little-endian bytes. A read past the end yields zero or NULL and
 * sets `failed`, which stays set, so a parser reads a whole record and then checks once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct reader {
	const uint8_t *at, *end;
	bool failed;
};

static inline struct reader reader_of(const void *bytes, size_t size)
{
	const uint8_t *start = bytes ?: (const void *)"";

	return (struct reader){ start, start + (bytes ? size : 0), false };
}

static inline size_t reader_left(const struct reader *in)
{
	return in->end - in->at;
}

static inline void *reader_fail(struct reader *in)
{
	in->at = in->end;
	in->failed = true;
	return NULL;
}

static inline const void *reader_bytes(struct reader *in, uint64_t size)
{
	if (size > reader_left(in))
		return reader_fail(in);
	in->at += size;
	return in->at - size;
}

static inline const void *reader_array(struct reader *in, uint64_t count, size_t item_size)
{
	uint64_t size;

	if (__builtin_mul_overflow(count, item_size, &size))
		return reader_fail(in);
	return reader_bytes(in, size);
}

/* The next `size` bytes, as a reader of their own. */
static inline struct reader reader_part(struct reader *in, uint64_t size)
{
	struct reader part = reader_of(reader_bytes(in, size), size);

	part.failed = in->failed;
	return part;
}

/* An unsigned integer of 1 to 8 bytes. */
static inline uint64_t reader_uint(struct reader *in, size_t size)
{
	const void *bytes = reader_bytes(in, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return value;
}

#define reader_u8(in) ((uint8_t)reader_uint(in, 1))
#define reader_u16(in) ((uint16_t)reader_uint(in, 2))
#define reader_u32(in) ((uint32_t)reader_uint(in, 4))
#define reader_u64(in) reader_uint(in, 8)

static inline uint64_t reader_leb128(struct reader *in, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
		uint8_t byte = *in->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift < 57)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	reader_fail(in);
	return 0;
}

#define reader_uleb(in) reader_leb128(in, false)
#define reader_sleb(in) ((int64_t)reader_leb128(in, true))

/* A string that ends in a NUL. */
static inline const char *reader_string(struct reader *in)
{
	const uint8_t *nul = memchr(in->at, 0, reader_left(in));

	return nul ? reader_bytes(in, nul - in->at + 1) : reader_fail(in);
}
