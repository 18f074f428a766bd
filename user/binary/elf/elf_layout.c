#include "binary/elf/elf_layout.h"

#include "base/array.h"
#include "base/text.h"

enum {
	MAX_SEGMENTS = 1024 /* they are searched one by one */
};

bool elf_layout_read(Elf *elf, struct elf_layout *out)
{
	size_t file_size, count;

	*out = (struct elf_layout){ .elf = elf, .file = (uint8_t *)elf_rawfile(elf, &file_size) };
	if (!out->file || !gelf_getehdr(elf, &out->header) || elf_getphdrnum(elf, &count) < 0 ||
	    out->header.e_ident[EI_DATA] != ELFDATA2LSB)
		return false;
	out->word_size = out->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
	for (int i = 0; i < (int)MIN(count, MAX_SEGMENTS); i++) {
		GElf_Phdr segment;

		if (gelf_getphdr(elf, i, &segment) && segment.p_offset <= file_size &&
		    segment.p_filesz <= file_size - segment.p_offset &&
		    segment.p_vaddr < UINT64_MAX - segment.p_filesz)
			arrput(out->segments, segment);
	}
	return true;
}

void elf_layout_release(struct elf_layout *layout)
{
	arrfree(layout->segments);
}

struct elf_extent elf_layout_contents(const struct elf_layout *layout, const GElf_Phdr *segment)
{
	return (struct elf_extent){ layout->file + segment->p_offset, segment->p_filesz,
				    segment->p_vaddr };
}

struct elf_extent elf_layout_segment(const struct elf_layout *layout, uint32_t type)
{
	array_for_each(segment, layout->segments)
		if (segment->p_type == type)
			return elf_layout_contents(layout, segment);
	return (struct elf_extent){ 0 };
}

struct elf_extent elf_layout_at(const struct elf_layout *layout, uint64_t addr, uint32_t flags)
{
	array_for_each(segment, layout->segments) {
		uint64_t offset = addr - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
		    offset < segment->p_filesz)
			return (struct elf_extent){ layout->file + segment->p_offset + offset,
						    segment->p_filesz - offset, addr };
	}
	return (struct elf_extent){ 0 };
}

bool elf_layout_next_dynamic(const struct elf_layout *layout, struct reader *in, GElf_Dyn *out)
{
	out->d_tag = (int64_t)reader_uint(in, layout->word_size);
	out->d_un.d_val = reader_uint(in, layout->word_size);
	return out->d_tag != DT_NULL;
}

uint64_t elf_layout_dynamic_value(const struct elf_layout *layout, int64_t tag)
{
	struct reader in = elf_extent_reader(elf_layout_segment(layout, PT_DYNAMIC), 0);

	for (GElf_Dyn entry; elf_layout_next_dynamic(layout, &in, &entry);)
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	return 0;
}

static struct elf_extent section_contents(Elf_Scn *section, const GElf_Shdr *header,
					  const char *name)
{
	if (header->sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0)
		return (struct elf_extent){ 0 };
	/* This fails, harmlessly, if libdw has been here first. */
	if (text_starts_with(name, ".zdebug"))
		elf_compress_gnu(section, 0, 0);

	const Elf_Data *data = elf_getdata(section, NULL);

	if (!data || !data->d_buf)
		return (struct elf_extent){ 0 };
	return (struct elf_extent){ data->d_buf, data->d_size, header->sh_addr };
}

struct elf_extent elf_layout_section(Elf *elf, const char *name)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) < 0)
		return (struct elf_extent){ 0 };
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *found = gelf_getshdr(section, &header)
					    ? elf_strptr(elf, names, header.sh_name)
					    : NULL;

		if (found && strcmp(found, name) == 0)
			return section_contents(section, &header, name);
	}
	return (struct elf_extent){ 0 };
}

struct address_range elf_layout_code_sections(Elf *elf)
{
	struct address_range all = { UINT64_MAX, 0 };

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR) {
			all.start = MIN(all.start, header.sh_addr);
			all.end = MAX(all.end, header.sh_addr + header.sh_size);
		}
	}
	return all.start < all.end ? all : (struct address_range){ 0 };
}
