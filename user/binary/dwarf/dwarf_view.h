/*
 * Shows libdw a chosen set of sections in place of a file. So only what is needed is inflated, with
 * a faster library; zstd and packaged split units work with any libdw; and libdw sees no link that
 * it would follow by itself, with our rights and no checks.
 */
#pragma once

#include <elfutils/libdw.h>

#include "binary/dwarf/inflater.h"

enum dwarf_section {
	SECTION_INFO,
	SECTION_ABBREV,
	SECTION_STR,
	SECTION_STR_OFFSETS,
	SECTION_ADDR,
	SECTION_LINE,
	SECTION_LINE_STR,
	SECTION_RANGES,
	SECTION_RNGLISTS,
	SECTION_ARANGES,
	SECTION_FIRST_FOR_DATA, /* lines and inlined calls need none from here on */
	SECTION_LOC = SECTION_FIRST_FOR_DATA,
	SECTION_LOCLISTS,
	SECTION_TYPES,
	SECTION_COUNT
};

enum {
	SECTION_NAME_BYTES = 32
};

struct section_bytes {
	const uint8_t *bytes;
	size_t size;
	bool is_owned;
};

/* Zeros, which take no memory until they are written; without bytes if there is no room. */
struct section_bytes section_bytes_new(size_t size);
void section_bytes_clear(struct section_bytes *section);

/* One that is all zeros is empty. Fill in its sections, then begin it. */
struct dwarf_view {
	struct section_bytes sections[SECTION_COUNT];
	bool is_split; /* its sections' names end in ".dwo" */
	bool has_data; /* it describes where variables are, too */
	char names[SECTION_COUNT][SECTION_NAME_BYTES];
	Elf *elf;
	Dwarf *dwarf;
};

bool elf_file_has_dwarf(const struct elf_file *file);

/* Loads the sections that the view lacks. Those not compressed are borrowed from the file. */
void dwarf_view_load(struct dwarf_view *view, const struct elf_file *file);
void dwarf_view_load_section(struct dwarf_view *view, const struct elf_file *file,
			     enum dwarf_section which);

/* For reading a section in part. NULL unless the file has it compressed. */
struct inflater *dwarf_view_inflater(const struct dwarf_view *view, const struct elf_file *file,
				     enum dwarf_section which);

/* Inflates a file's sections for lines in the background. NULL if they are not compressed. */
struct dwarf_preload *dwarf_preload_start(const struct elf_file *file);

/* Each of these frees the preload, and accepts NULL. The view is still to be loaded. */
struct dwarf_view dwarf_preload_wait(struct dwarf_preload *preload);
void dwarf_preload_discard(struct dwarf_preload *preload);

/* `like` gives the machine, and must outlive the view. Returns whether libdw accepted it. */
bool dwarf_view_begin(struct dwarf_view *view, const struct elf_file *like);

void dwarf_view_clear(struct dwarf_view *view);
