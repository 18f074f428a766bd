/*
 * Compiles an ELF file's unwind data into rows, one piece of its code at a time, so that a large
 * file costs only as much as the samples touch of it. Each source fills what those before it left
 * out: .eh_frame, Go's table, .debug_frame, stubs known by their instructions, and last the frames
 * that can be inferred from any other instructions.
 */
#pragma once

#include "binary/elf/elf_layout.h"
#include "binary/unwind/unwind_table.h"

struct go_table;
struct unwind_compiler;

/*
 * Borrows all three. `go` and `debug_elf`, which is a separate debug file, may be NULL. The result
 * is NULL if the file has no code, or its architecture has no table.
 */
struct unwind_compiler *unwind_compiler_new(const struct elf_layout *layout,
					    const struct go_table *go, Elf *debug_elf);
void unwind_compiler_free(struct unwind_compiler *compiler);
DEFINE_AUTO(unwind_compiler)

/* No row lies outside this range, which is not empty and is under 4 GiB long. */
struct address_range unwind_compiler_code(const struct unwind_compiler *compiler);

/* The rows of the piece around `addr`, to be freed; or NULL if it has none. */
struct unwind_table *unwind_compiler_piece(struct unwind_compiler *compiler, uint64_t addr);

/* The bounds of the function around `addr`, for naming stripped code. This compiles nothing. */
bool unwind_compiler_function(struct unwind_compiler *compiler, uint64_t addr,
			      struct address_range *out);
