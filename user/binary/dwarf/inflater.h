/*
 * Reads a compressed section from its start, in order. What is skipped passes through a small
 * window, and so costs time but no memory; what follows the last read costs neither.
 */
#pragma once

#include "binary/elf/elf_file.h"

struct inflater;

/* NULL unless the section's header is sound. It may be of the older, ".zdebug" kind. */
struct inflater *inflater_new(const struct elf_section *section, size_t word_size);

/* Also gives back the memory of the compressed bytes. */
void inflater_free(struct inflater *inflater);
DEFINE_AUTO(inflater)

/* Of the contents, as the header claims. */
size_t inflater_size(const struct inflater *inflater);

/*
 * Copies `size` bytes of the contents from `offset` on, which is not before the end of the last
 * read. False if they are not all there, or the section is damaged.
 */
bool inflater_read(struct inflater *inflater, uint64_t offset, void *out, uint64_t size);
