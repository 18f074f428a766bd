/*
 * One ELF file, mapped, so that only the parts that are used cost memory. Its owner may overwrite
 * or truncate it at any time. Reading it never faults, but what was read counts only if
 * elf_file_is_intact() says so afterwards.
 */
#pragma once

#include <sys/stat.h>

#include "binary/elf/build_id.h"
#include "binary/elf/elf_layout.h"

struct elf_file {
	Elf *elf;
	const uint8_t *bytes;
	size_t size;
	int fd;
	char *path;
	struct stat status; /* when it was opened */
	struct elf_layout layout;
	struct build_id build_id;
};

/* These yield NULL unless given a little-endian ELF file. The first takes `fd`, which may be -1. */
struct elf_file *elf_file_open(int fd, const char *path);
struct elf_file *elf_file_from_bytes(const void *bytes, size_t size);

void elf_file_free(struct elf_file *file);
DEFINE_AUTO(elf_file)

/* Whether the contents are still those that were opened. True of NULL. */
bool elf_file_is_intact(const struct elf_file *file);

struct elf_section {
	Elf_Scn *handle;
	GElf_Shdr header;
	const char *name;
	const uint8_t *bytes; /* header.sh_size of them, as stored; NULL if not in the file */
};

/* Steps to the next section; one that is all zeros stands before the first. */
bool elf_file_next_section(const struct elf_file *file, struct elf_section *section);
bool elf_file_section_at(const struct elf_file *file, size_t index, struct elf_section *out);

/* Finds only a section whose bytes are in the file. */
bool elf_file_find_section(const struct elf_file *file, const char *name, struct elf_section *out);

/* The string at `offset` in a string table, or NULL. */
const char *elf_section_string(const struct elf_section *strings, uint64_t offset);

/* Gives back the memory of a section that will not be read again soon. */
void elf_section_release(const struct elf_section *section);

/* The same for all sections but DWARF's, which another thread may be reading. Accepts NULL. */
void elf_file_release_pages(const struct elf_file *file);
