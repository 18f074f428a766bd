/* Finds the files that hold an object's debug information, and makes sure that they are its own. */
#pragma once

#include "binary/dwarf/debuginfod.h"
#include "binary/elf/elf_file.h"
#include "binary/file_access.h"

/* The places that serve every object of a set. */
struct debug_places {
	struct file_access *own; /* our root, with the rights of whoever ran us */
	char *build_id_cache;	 /* perf's, as an absolute path; or NULL */
	struct debuginfod servers;
	bool expects_lines; /* so debug information is worth inflating ahead of its use */
	bool skips_line_tables;
};

struct debug_search {
	struct debug_places *places;
	const struct file_access *access; /* of the object's process or recording */
};

/* Each of these yields NULL if nothing fits. An empty `id` fits no file. */
struct elf_file *debug_file_open(const struct file_access *access, const char *path,
				 const struct build_id *id);
struct elf_file *debug_file_in_folder(const struct file_access *access, const char *folder,
				      const struct build_id *id, const char *suffix);

/* The separate debug file, by build id or by .gnu_debuglink. */
struct elf_file *debug_file_find(const struct debug_search *search, const struct elf_file *file);

bool debug_file_has_shared(const struct elf_file *file);

/* The file that dwz moved a part of `file`'s debug information to. */
struct elf_file *debug_file_find_shared(const struct debug_search *search,
					const struct elf_file *file, bool may_download);

struct elf_file *debug_file_download(struct debug_places *places, const struct build_id *id);
