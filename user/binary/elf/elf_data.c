#include "binary/elf/elf_data.h"

#include "base/array.h"
#include "binary/elf/elf_plt.h"
#include "binary/kernel/kernel_arch.h"
#include "binary/object_private.h"

static const GElf_Phdr *segments_of(const struct object *object)
{
	return object->body.file ? object->body.file->layout.segments : NULL;
}

static const GElf_Phdr *find_segment(const struct object *object, uint32_t type)
{
	const GElf_Phdr *segments = segments_of(object);

	array_for_each(segment, segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

static bool is_fixed(const struct object *object)
{
	return object->body.file && object->body.file->layout.header.e_type == ET_EXEC;
}

bool elf_data_holds(const struct object *object, uint64_t addr)
{
	const GElf_Phdr *segments = segments_of(object);

	array_for_each(segment, segments)
		if (segment->p_type == PT_LOAD && addr - segment->p_vaddr < segment->p_memsz)
			return true;
	return false;
}

bool elf_data_absolute(const struct object *object, uint64_t number, uint64_t *addr)
{
	if (object->info.kind == OBJECT_KERNEL) {
		const struct arch_kernel *kernel = arch_host()->kernel;

		*addr = number - kernel->linked_text_addr;
		return *addr < kernel->max_image_bytes;
	}
	*addr = number;
	return is_fixed(object) && elf_data_holds(object, number);
}

uint64_t elf_data_block_size(const struct object *object)
{
	const GElf_Phdr *block = find_segment(object, PT_TLS);

	return block ? roundup(block->p_memsz, block->p_align ?: 1) : 0;
}

bool elf_data_block_offset(const struct object *object, int64_t from_thread, uint64_t *out)
{
	uint64_t size = elf_data_block_size(object);

	*out = size + from_thread;
	return *out < size && (is_fixed(object) || find_segment(object, PT_INTERP));
}

static void add_slot(struct got *got, uint64_t addr, struct got_slot slot)
{
	*idmap_slot(&got->by_addr, addr) = arrlenu(got->slots);
	arrput(got->slots, slot);
}

/* The offset of a variable that no other object can see is in the next slot from the start. */
static uint64_t second_argument(const struct elf_file *file, uint64_t slot_addr)
{
	struct reader in = elf_extent_reader(elf_layout_at(&file->layout, slot_addr, 0), 8);

	return reader_u64(&in);
}

static void read_relocation(struct got *got, const struct elf_file *file,
			    const struct arch_linking *linking, const Elf64_Rela *entry,
			    const struct elf_section *symbols)
{
	struct reader in = reader_of(symbols->bytes, symbols->header.sh_size);
	size_t number = ELF64_R_SYM(entry->r_info);
	Elf64_Sym symbol = { 0 };

	reader_array(&in, number, sizeof(symbol));
	if (reader_left(&in) >= sizeof(symbol))
		memcpy(&symbol, in.at, sizeof(symbol));

	struct got_slot slot = { SPACE_BLOCK, false, symbol.st_value + entry->r_addend };
	uint32_t type = ELF64_R_TYPE(entry->r_info);

	if (type == linking->data_slot || type == linking->function_slot) {
		slot.space = SPACE_IMAGE;
	} else if (type == linking->thread_module_slot) {
		slot.is_argument = true;
		slot.addr = number ? symbol.st_value : second_argument(file, entry->r_offset);
	} else if (type != linking->thread_offset_slot) {
		return;
	}
	if (number && symbol.st_shndx == SHN_UNDEF)
		slot.space = SPACE_NONE;
	add_slot(got, entry->r_offset, slot);
}

void got_read(struct got *got, const struct object *object)
{
	const struct elf_file *file = object->body.file;
	const struct arch *arch = arch_for(object->info.machine);

	for (struct elf_section section = { 0 }, symbols;
	     file && arch && elf_file_next_section(file, &section);) {
		struct reader in = reader_of(section.bytes, section.header.sh_size);
		Elf64_Rela entry;

		if (section.header.sh_type != SHT_RELA || !(section.header.sh_flags & SHF_ALLOC) ||
		    !elf_file_section_at(file, section.header.sh_link, &symbols))
			continue;
		while (reader_left(&in) >= sizeof(entry)) {
			memcpy(&entry, reader_bytes(&in, sizeof(entry)), sizeof(entry));
			read_relocation(got, file, arch->linking, &entry, &symbols);
		}
	}
}

void got_clear(struct got *got)
{
	arrfree(got->slots);
	idmap_clear(&got->by_addr);
}

const struct got_slot *got_find(const struct got *got, uint64_t addr)
{
	uint32_t index = idmap_get(&got->by_addr, addr);

	return index == NO_ID ? NULL : &got->slots[index];
}
