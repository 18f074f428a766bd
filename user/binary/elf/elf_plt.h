/*
 * Names PLT stubs. Linkers lay them out in many ways, but each stub jumps through a slot that a
 * relocation fills, so the stubs are decoded and named after those relocations. A large library has
 * megabytes of relocations, and they are read only as far as the stubs that are asked for need.
 */
#pragma once

#include "binary/arch.h"
#include "binary/elf/elf_file.h"
#include "binary/symbol_table.h"

struct plt_stub {
	uint64_t start;
	uint64_t slot_addr;
	uint32_t size;
};

/* The part of an architecture's table that is about dynamic linking. */
struct arch_linking {
	/* The types of relocation that fill a slot of the global offset table. */
	uint32_t function_slot, data_slot;
	uint32_t indirect_slot; /* with what an ifunc's resolver returns */
	uint32_t thread_offset_slot, thread_module_slot;

	/* Whether stubs count from a register that points to the table, which is then `got_addr`.
	 */
	bool has_got_register;

	/* Appends the stubs of one section to a growable array. */
	void (*find_stubs)(const struct arch *arch, struct code_span code, uint64_t got_addr,
			   struct plt_stub **stubs);
};

struct elf_plt;

/* Borrows `file`, and reads only its section headers. NULL if it has no stubs that we can decode.
 */
struct elf_plt *elf_plt_new(const struct elf_file *file);
void elf_plt_free(struct elf_plt *plt);

/* Whether the address is in a section of stubs. Accepts NULL, which holds nothing. */
bool elf_plt_holds(const struct elf_plt *plt, uint64_t addr);

/* The stub around `addr`, under the name of its target. `functions` names the ifuncs. */
bool elf_plt_find(struct elf_plt *plt, const struct symbol_table *functions, uint64_t addr,
		  struct raw_symbol *out);
