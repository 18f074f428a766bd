/* Reads an ELF file's symbol tables. The names that it yields point into the file. */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/symbol_table.h"

/* Adds the functions of the table of one type, SHT_SYMTAB or SHT_DYNSYM; false if it has none. */
bool elf_symbols_add(struct symbol_table *table, const struct elf_file *file, uint32_t type);

/* The xz-compressed file of symbols in .gnu_debugdata (MiniDebugInfo), or NULL. */
struct elf_file *elf_symbols_embedded_file(const struct elf_file *file);
