/* Where an ELF file's bytes lie once it is loaded. Everything yielded points into the Elf. */
#pragma once

#include <gelf.h>

#include "base/memory.h"
#include "base/reader.h"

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

/* A section's contents, decompressed if need be. */
struct elf_extent elf_layout_section(Elf *elf, const char *name);

static inline struct reader elf_extent_reader(struct elf_extent extent, uint64_t offset)
{
	struct reader in = reader_of(extent.bytes, extent.size);

	reader_bytes(&in, offset);
	return in;
}
