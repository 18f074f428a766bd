/* Where an ELF file's bytes lie once it is loaded. Everything yielded points into the Elf. */
#pragma once

#include <gelf.h>

#include "base/memory.h"
#include "base/reader.h"

/* It is empty unless `start` is below `end`. */
struct address_range {
	uint64_t start, end;
};

static inline bool address_range_holds(struct address_range range, uint64_t addr)
{
	return range.start <= addr && addr < range.end;
}

static inline struct address_range address_range_common(struct address_range a,
							struct address_range b)
{
	return (struct address_range){ MAX(a.start, b.start), MIN(a.end, b.end) };
}

static inline bool address_ranges_overlap(struct address_range a, struct address_range b)
{
	return MAX(a.start, b.start) < MIN(a.end, b.end);
}

/* Bytes of the file, and the address of the first. */
struct elf_extent {
	const uint8_t *bytes; /* NULL if there are none */
	size_t size;
	uint64_t addr;
};

struct elf_layout {
	Elf *elf;
	GElf_Ehdr header;
	unsigned word_size;
	GElf_Phdr *segments; /* growable array of those that lie within the file */
	const uint8_t *file;
};

/* False, with nothing to release, unless the file is little-endian ELF. */
bool elf_layout_read(Elf *elf, struct elf_layout *out);
void elf_layout_release(struct elf_layout *layout);
#define AUTO_ELF_LAYOUT __attribute__((cleanup(elf_layout_release)))

/* The contents of a segment, or of the first one of a type. */
struct elf_extent elf_layout_contents(const struct elf_layout *layout, const GElf_Phdr *segment);
struct elf_extent elf_layout_segment(const struct elf_layout *layout, uint32_t type);

/* From `addr` to the end of a loaded segment that has all of `flags`, such as PF_X. */
struct elf_extent elf_layout_at(const struct elf_layout *layout, uint64_t addr, uint32_t flags);

/* Reads the next entry of the dynamic segment from `in`. False after the last. */
bool elf_layout_next_dynamic(const struct elf_layout *layout, struct reader *in, GElf_Dyn *out);

/* The value of the dynamic segment's first entry with that tag, or 0. */
uint64_t elf_layout_dynamic_value(const struct elf_layout *layout, int64_t tag);

/* A section's contents, decompressed if need be. */
struct elf_extent elf_layout_section(Elf *elf, const char *name);

/* From the first section of code to the end of the last; all zeros if there is none. */
struct address_range elf_layout_code_sections(Elf *elf);

static inline struct address_range elf_extent_range(struct elf_extent extent)
{
	return (struct address_range){ extent.addr, extent.addr + extent.size };
}

static inline struct reader elf_extent_reader(struct elf_extent extent, uint64_t offset)
{
	struct reader in = reader_of(extent.bytes, extent.size);

	reader_bytes(&in, offset);
	return in;
}
