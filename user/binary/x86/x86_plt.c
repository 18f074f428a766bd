#include "binary/x86/x86_plt.h"

#include "base/array.h"
#include "base/idmap.h"
#include "base/reader.h"
#include "base/text.h"
#include "binary/x86/x86.h"

enum {
	PUSH_OPCODE = 0x68,
	LAZY_TAIL_BYTES = 10 /* push $index; jmp resolver */
};

struct slots {
	const struct elf_file *file;
	const struct symbol_table *functions;
	struct idmap by_addr;
	const char **names;
};

static bool is_stub_section(const struct elf_section *section)
{
	return section->bytes &&
	       (text_starts_with(section->name, ".plt") || strcmp(section->name, ".iplt") == 0);
}

/* A relocation without an addend keeps it in the slot. */
static bool read_relocation(const struct elf_file *file, Elf_Data *data, int index, GElf_Rela *out)
{
	GElf_Rel plain;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, out);
	if (!gelf_getrel(data, index, &plain))
		return false;

	struct reader in = elf_extent_reader(elf_layout_at(&file->layout, plain.r_offset, 0), 0);
	*out = (GElf_Rela){ plain.r_offset, plain.r_info, reader_u32(&in) };
	return true;
}

static const char *ifunc_name(const struct slots *slots, uint64_t resolver)
{
	const struct raw_symbol *symbol = symbol_table_find(slots->functions, resolver);

	return symbol && symbol->start == resolver ? symbol->name : NULL;
}

static void read_slots(struct slots *slots, const struct elf_section *relocations)
{
	const struct elf_file *file = slots->file;
	uint32_t indirect =
		file->layout.header.e_machine == EM_386 ? R_386_IRELATIVE : R_X86_64_IRELATIVE;
	Elf_Data *data = elf_getdata(relocations->handle, NULL);
	struct elf_section symbols, strings;
	GElf_Rela relocation;

	if (!data || !elf_file_section_at(file, relocations->header.sh_link, &symbols) ||
	    !elf_file_section_at(file, symbols.header.sh_link, &strings))
		return;

	Elf_Data *symbol_data = elf_getdata(symbols.handle, NULL);
	for (int i = 0; read_relocation(file, data, i, &relocation); i++) {
		uint32_t type = GELF_R_TYPE(relocation.r_info);
		const char *name = NULL;
		GElf_Sym symbol;

		/* i386 gives the last two the same numbers. */
		if (type == indirect)
			name = ifunc_name(slots, relocation.r_addend);
		else if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) &&
			 gelf_getsym(symbol_data, (int)GELF_R_SYM(relocation.r_info), &symbol))
			name = elf_section_string(&strings, symbol.st_name);
		if (name) {
			*idmap_slot(&slots->by_addr, relocation.r_offset) = arrlenu(slots->names);
			arrput(slots->names, name);
		}
	}
	elf_section_release(relocations);
}

static const char *jump_target(const struct slots *slots, const struct x86_instruction *jump,
			       uint64_t ebx)
{
	const ZydisDecodedOperand *operand = &jump->operands[0];

	if (jump->flow != FLOW_INDIRECT_JUMP || operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
		return NULL;

	uint64_t slot = operand->mem.disp.value;
	if (operand->mem.base == ZYDIS_REGISTER_RIP)
		slot += jump->addr + jump->length;
	else
		slot = (uint32_t)(slot + (operand->mem.base == ZYDIS_REGISTER_EBX ? ebx : 0));

	uint32_t id = idmap_get(&slots->by_addr, slot);
	return id == NO_ID ? NULL : slots->names[id];
}

static void add_stubs(struct symbol_table *stubs, const struct slots *slots,
		      const struct x86_code *code, uint64_t ebx)
{
	struct x86_instruction step;
	uint64_t start = code->addr;

	for (uint64_t addr = start; x86_decode(code, addr, &step);) {
		const char *name = jump_target(slots, &step, ebx);

		addr += step.length;
		if (name) {
			bool is_lazy = addr - code->addr < code->size &&
				       code->bytes[addr - code->addr] == PUSH_OPCODE;
			struct raw_symbol stub = { .start = start, .name = name };

			stub.size = addr - start + (is_lazy ? LAZY_TAIL_BYTES : 0);
			arrput(stubs->symbols, stub);
		}
		if (step.flow != FLOW_NEXT ||
		    (step.addr == start && step.decoded.mnemonic == ZYDIS_MNEMONIC_NOP))
			start = addr;
	}
}

/* `got_name` is the section that %ebx is taken to point to, in position-independent i386 code. */
static struct symbol_table decode_stubs(const struct slots *slots, const char *got_name)
{
	const struct elf_file *file = slots->file;
	struct symbol_table stubs = { 0 };
	struct elf_section got;
	uint64_t ebx = elf_file_find_section(file, got_name, &got) ? got.header.sh_addr : 0;

	for (struct elf_section section = { 0 }; elf_file_next_section(file, &section);) {
		struct x86_code code = { section.bytes, section.header.sh_size,
					 section.header.sh_addr,
					 file->layout.header.e_machine == EM_386 };

		if (is_stub_section(&section))
			add_stubs(&stubs, slots, &code, ebx);
	}
	return stubs;
}

struct symbol_table x86_plt_stubs(const struct elf_file *file, const struct symbol_table *functions)
{
	struct slots slots = { .file = file, .functions = functions };

	for (struct elf_section section = { 0 }; elf_file_next_section(file, &section);)
		if ((section.header.sh_type == SHT_RELA || section.header.sh_type == SHT_REL) &&
		    (section.header.sh_flags & SHF_ALLOC))
			read_slots(&slots, &section);

	/* Linkers differ on where %ebx points; the right place explains more stubs. */
	struct symbol_table stubs = decode_stubs(&slots, ".got.plt");
	if (file->layout.header.e_machine == EM_386) {
		struct symbol_table others = decode_stubs(&slots, ".got");
		bool are_better = arrlenu(others.symbols) > arrlenu(stubs.symbols);

		symbol_table_clear(are_better ? &stubs : &others);
		stubs = are_better ? others : stubs;
	}
	idmap_clear(&slots.by_addr);
	arrfree(slots.names);
	symbol_table_seal(&stubs);
	return stubs;
}

struct address_range *x86_plt_ranges(const struct elf_file *file)
{
	struct address_range *ranges = NULL;

	if (file->layout.header.e_machine != EM_X86_64 && file->layout.header.e_machine != EM_386)
		return NULL;
	for (struct elf_section section = { 0 }; elf_file_next_section(file, &section);) {
		struct address_range range = { section.header.sh_addr,
					       section.header.sh_addr + section.header.sh_size };

		if (is_stub_section(&section))
			arrput(ranges, range);
	}
	return ranges;
}
