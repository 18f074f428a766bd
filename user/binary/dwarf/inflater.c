#include "binary/dwarf/inflater.h"

#include <isa-l/igzip_lib.h>
#include <string.h>
#include <zstd.h>

#include "base/reader.h"

enum {
	COMPRESSED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
	MAX_RATIO = 1032,	  /* the most that deflate can reach */
	WINDOW_BYTES = 128 << 10,
};

struct inflater {
	struct elf_section section;
	uint32_t size;

	/* One of the two is in use. */
	struct inflate_state *zlib;
	ZSTD_DStream *zstd;
	ZSTD_inBuffer zstd_input;

	uint32_t window_start, window_end; /* offsets in the contents */
	uint8_t window[];		   /* WINDOW_BYTES */
};

static bool start_method(struct inflater *inflater, uint32_t method, struct reader in)
{
	if (method == COMPRESSED_WITH_ZSTD) {
		inflater->zstd = ZSTD_createDStream();
		inflater->zstd_input = (ZSTD_inBuffer){ in.at, reader_left(&in), 0 };
		return inflater->zstd;
	}
	inflater->zlib = xmalloc(sizeof(*inflater->zlib));
	isal_inflate_init(inflater->zlib);
	inflater->zlib->crc_flag = ISAL_ZLIB;
	inflater->zlib->next_in = (uint8_t *)in.at;
	inflater->zlib->avail_in = MIN(reader_left(&in), UINT32_MAX);
	return method == ELFCOMPRESS_ZLIB;
}

struct inflater *inflater_new(const struct elf_section *section, size_t word_size)
{
	struct reader in = reader_of(section->bytes, section->header.sh_size);
	uint32_t method = ELFCOMPRESS_ZLIB;
	uint64_t size;

	if (section->header.sh_flags & SHF_COMPRESSED) {
		method = (uint32_t)reader_uint(&in, word_size);
		size = reader_uint(&in, word_size);
		reader_uint(&in, word_size); /* alignment */
	} else {
		reader_bytes(&in, 4); /* "ZLIB" */
		size = __builtin_bswap64(reader_u64(&in));
	}
	if (!size || size > MIN(UINT32_MAX, reader_left(&in) * MAX_RATIO))
		return NULL;

	AUTO(inflater) *inflater = xmalloc(sizeof(*inflater) + WINDOW_BYTES);
	*inflater = (struct inflater){ .section = *section, .size = size };
	return start_method(inflater, method, in) ? TAKE(inflater) : NULL;
}

void inflater_free(struct inflater *inflater)
{
	if (!inflater)
		return;
	elf_section_release(&inflater->section);
	ZSTD_freeDStream(inflater->zstd);
	free(inflater->zlib);
	free(inflater);
}

size_t inflater_size(const struct inflater *inflater)
{
	return inflater->size;
}

/* Writes the next `size` bytes of the contents, which leaves the window empty. */
static bool produce(struct inflater *inflater, void *out, uint32_t size)
{
	inflater->window_start = inflater->window_end += size;
	if (inflater->zlib) {
		inflater->zlib->next_out = out;
		inflater->zlib->avail_out = size;
		return isal_inflate(inflater->zlib) == ISAL_DECOMP_OK && !inflater->zlib->avail_out;
	}

	/* zstd stops at the end of each frame. */
	for (ZSTD_outBuffer output = { out, size, 0 }; output.pos < size;) {
		size_t before = output.pos + inflater->zstd_input.pos;

		if (ZSTD_isError(ZSTD_decompressStream(inflater->zstd, &output,
						       &inflater->zstd_input)) ||
		    output.pos + inflater->zstd_input.pos == before)
			return false;
	}
	return true;
}

static bool advance_window(struct inflater *inflater)
{
	uint32_t size = MIN(WINDOW_BYTES, inflater->size - inflater->window_end);

	if (!produce(inflater, inflater->window, size))
		return false;
	inflater->window_start -= size;
	return true;
}

bool inflater_read(struct inflater *inflater, uint64_t offset, void *out, uint64_t size)
{
	if (offset < inflater->window_start || offset > inflater->size ||
	    size > inflater->size - offset)
		return false;
	for (uint8_t *to = out; size;) {
		if (offset == inflater->window_end && size >= WINDOW_BYTES)
			return produce(inflater, to, size);
		while (offset >= inflater->window_end)
			if (!advance_window(inflater))
				return false;

		size_t part = MIN(size, inflater->window_end - offset);
		to = mempcpy(to, inflater->window + (offset - inflater->window_start), part);
		offset += part;
		size -= part;
	}
	return true;
}
