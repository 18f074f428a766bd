/* An ELF file as an object: its names, lines and unwind rows, from every source that it has. */
#pragma once

#include "binary/dwarf/debug_file.h"
#include "binary/object_private.h"

/* Takes `file`. `places` must outlive the object. */
struct object_body elf_object_body(struct elf_file *file, struct file_access *access,
				   struct debug_places *places);
