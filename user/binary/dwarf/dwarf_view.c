#include "binary/dwarf/dwarf_view.h"

#include <stdio.h>

#include "base/background.h"

static const char *const section_names[SECTION_COUNT] = {
	[SECTION_INFO] = "info",	 [SECTION_ABBREV] = "abbrev",
	[SECTION_STR] = "str",		 [SECTION_STR_OFFSETS] = "str_offsets",
	[SECTION_ADDR] = "addr",	 [SECTION_LINE] = "line",
	[SECTION_LINE_STR] = "line_str", [SECTION_RANGES] = "ranges",
	[SECTION_RNGLISTS] = "rnglists", [SECTION_LOC] = "loc",
	[SECTION_LOCLISTS] = "loclists", [SECTION_TYPES] = "types",
	[SECTION_ARANGES] = "aranges",
};

bool elf_file_has_dwarf(const struct elf_file *file)
{
	struct elf_section section;

	return file && (elf_file_find_section(file, ".debug_info", &section) ||
			elf_file_find_section(file, ".zdebug_info", &section));
}

struct section_bytes section_bytes_new(size_t size)
{
	/* The size is a file's claim, so failing to get that much is no reason to abort. */
	uint8_t *bytes = calloc(size + 1, 1);

	return (struct section_bytes){ bytes, bytes ? size : 0, bytes };
}

void section_bytes_clear(struct section_bytes *section)
{
	if (section->is_owned)
		free((void *)section->bytes);
	*section = (struct section_bytes){ 0 };
}

static struct section_bytes inflate_section(const struct elf_section *section, size_t word_size)
{
	AUTO(inflater) *in = inflater_new(section, word_size);
	struct section_bytes whole = { 0 };

	if (in)
		whole = section_bytes_new(inflater_size(in));
	if (whole.bytes && !inflater_read(in, 0, (uint8_t *)whole.bytes, whole.size))
		section_bytes_clear(&whole);
	return whole;
}

static void format_name(char name[SECTION_NAME_BYTES], const struct dwarf_view *view,
			const char *prefix, enum dwarf_section which)
{
	snprintf(name, SECTION_NAME_BYTES, "%s%s%s", prefix, section_names[which],
		 view->is_split ? ".dwo" : "");
}

/* Leaves the section without bytes if the file has none. Returns whether it is compressed. */
static bool find_section(const struct dwarf_view *view, const struct elf_file *file,
			 enum dwarf_section which, struct elf_section *section)
{
	char name[SECTION_NAME_BYTES];

	format_name(name, view, ".debug_", which);
	if (elf_file_find_section(file, name, section))
		return section->header.sh_flags & SHF_COMPRESSED;
	format_name(name, view, ".zdebug_", which);
	if (elf_file_find_section(file, name, section))
		return true;
	*section = (struct elf_section){ 0 };
	return false;
}

struct inflater *dwarf_view_inflater(const struct dwarf_view *view, const struct elf_file *file,
				     enum dwarf_section which)
{
	struct elf_section found;

	return find_section(view, file, which, &found)
		       ? inflater_new(&found, file->layout.word_size)
		       : NULL;
}

void dwarf_view_load_section(struct dwarf_view *view, const struct elf_file *file,
			     enum dwarf_section which)
{
	struct section_bytes *section = &view->sections[which];
	struct elf_section found;

	if (section->bytes)
		return;
	if (find_section(view, file, which, &found))
		*section = inflate_section(&found, file->layout.word_size);
	else
		*section = (struct section_bytes){ found.bytes, found.header.sh_size, false };
}

void dwarf_view_load(struct dwarf_view *view, const struct elf_file *file)
{
	int count = view->has_data ? SECTION_COUNT : SECTION_FIRST_FOR_DATA;

	for (int which = 0; which < count; which++)
		dwarf_view_load_section(view, file, which);
}

/* libelf is not for sharing between threads, so the sections are found beforehand. */
struct dwarf_preload {
	struct background job;
	size_t word_size;
	struct elf_section compressed[SECTION_FIRST_FOR_DATA];
	struct dwarf_view view;
};

static void inflate_all(void *context)
{
	struct dwarf_preload *preload = context;

	for (int which = 0; which < SECTION_FIRST_FOR_DATA; which++)
		if (preload->compressed[which].bytes)
			preload->view.sections[which] =
				inflate_section(&preload->compressed[which], preload->word_size);
}

struct dwarf_preload *dwarf_preload_start(const struct elf_file *file)
{
	AUTO_FREE struct dwarf_preload *preload = NEW(struct dwarf_preload);
	struct elf_section found;

	for (int which = 0; which < SECTION_FIRST_FOR_DATA; which++)
		if (find_section(&preload->view, file, which, &found))
			preload->compressed[which] = found;
	if (!preload->compressed[SECTION_INFO].bytes)
		return NULL;
	preload->word_size = file->layout.word_size;
	background_start(&preload->job, inflate_all, preload);
	return TAKE(preload);
}

struct dwarf_view dwarf_preload_wait(struct dwarf_preload *preload)
{
	AUTO_FREE struct dwarf_preload *owned = preload;

	if (!owned)
		return (struct dwarf_view){ 0 };
	background_wait(&owned->job);
	return owned->view;
}

void dwarf_preload_discard(struct dwarf_preload *preload)
{
	struct dwarf_view view = dwarf_preload_wait(preload);

	dwarf_view_clear(&view);
}

static bool add_section(Elf *elf, GElf_Shdr header, const void *bytes)
{
	Elf_Scn *section = elf_newscn(elf);
	Elf_Data *data = elf_newdata(section);

	if (!data)
		return false;
	data->d_buf = (void *)bytes;
	data->d_size = header.sh_size;
	return gelf_update_shdr(section, &header);
}

static bool add_sections(struct dwarf_view *view)
{
	/* The table's own name is the empty one at its end. */
	GElf_Shdr strings = { .sh_name = sizeof(view->names) - 1,
			      .sh_type = SHT_STRTAB,
			      .sh_size = sizeof(view->names) };

	if (!add_section(view->elf, strings, view->names))
		return false;
	for (int which = 0; which < SECTION_COUNT; which++) {
		const struct section_bytes *section = &view->sections[which];
		GElf_Shdr header = { .sh_name = which * SECTION_NAME_BYTES,
				     .sh_type = SHT_PROGBITS,
				     .sh_size = section->size };

		format_name(view->names[which], view, ".debug_", which);
		if (section->size && !add_section(view->elf, header, section->bytes))
			return false;
	}
	return true;
}

bool dwarf_view_begin(struct dwarf_view *view, const struct elf_file *like)
{
	GElf_Ehdr header = like->layout.header;

	/* libdw refuses a file that has only strings, but dwz writes such files. */
	if (!view->sections[SECTION_INFO].size && !view->sections[SECTION_LINE].size)
		view->sections[SECTION_LINE] =
			(struct section_bytes){ (const uint8_t *)"", 1, false };

	/* An ELF file that is put together for writing, and never written. */
	header.e_shstrndx = 1;
	view->elf = elf_begin(like->fd, ELF_C_WRITE, NULL);
	if (gelf_newehdr(view->elf, header.e_ident[EI_CLASS]) &&
	    gelf_update_ehdr(view->elf, &header) && add_sections(view))
		view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
	return view->dwarf;
}

void dwarf_view_clear(struct dwarf_view *view)
{
	dwarf_end(view->dwarf);
	elf_end(view->elf);
	for (int which = 0; which < SECTION_COUNT; which++)
		section_bytes_clear(&view->sections[which]);
	*view = (struct dwarf_view){ 0 };
}
