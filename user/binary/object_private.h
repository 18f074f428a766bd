/* What the kinds of object share with one another and with their set. Not for other folders. */
#pragma once

#include "base/intern.h"
#include "binary/elf/elf_file.h"
#include "binary/file_access.h"
#include "binary/object.h"

/* How one kind of object answers. Any may be NULL, and then nothing is known. */
struct object_operations {
	bool (*symbol)(void *self, uint64_t addr, struct symbol *out);
	bool (*symbol_named)(void *self, const char *name, struct symbol *out);
	bool (*sources)(void *self, const uint64_t *addrs, size_t count,
			struct source_frame frames[][MAX_INLINE_DEPTH], size_t *depths);
	const uint8_t *(*bytes)(void *self, uint64_t addr, size_t *size);
	const struct unwind_table *(*unwind_table)(void *self, uint64_t addr);
	struct Dwarf *(*dwarf)(void *self);
	bool (*dwarf_function)(void *self, uint64_t addr, struct dwarf_function *out);
	bool (*awaits_download)(void *self);
	void (*finish)(void *self);
	void (*free)(void *self);
};

/* The parts of an object that its maker supplies. The object takes `self` and `file`. */
struct object_body {
	enum object_kind kind;
	const struct object_operations *operations; /* NULL if the object is missing */
	void *self;
	struct elf_file *file;	    /* or NULL */
	struct file_access *access; /* or NULL; the object keeps a reference of its own */
	struct build_id build_id;
};

struct object {
	struct object_info info;
	struct object_body body;

	/* The rest is the set's. */
	struct object_set *set;
	struct object_entry *entry; /* whose answer it is; or NULL */
	bool has_own_mount; /* its file is not on the mount of the root that it was found under */
	uint32_t owners;
	bool is_listed_unowned;
	uint64_t unowned_ns;	/* when it last lost its last owner */
	uint64_t next_check_ns; /* of whether its file has been deleted since */
};

struct object *object_new(const char *path, const struct object_body *body);
void object_free(struct object *object);
