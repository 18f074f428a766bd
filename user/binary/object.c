#include "binary/object_private.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "binary/arch.h"

enum {
	PAGE_BYTES = 4096
};

static void describe_file(struct object_info *info, const struct elf_file *file)
{
	info->build_id = file->build_id;
	info->is_32_bit = file->layout.word_size == 4;
	info->machine = file->layout.header.e_machine;
	info->load_base = elf_layout_segment(&file->layout, PT_LOAD).addr;
	if (file->path[0])
		info->mtime_ns =
			file->status.st_mtime * NS_PER_SECOND + file->status.st_mtim.tv_nsec;
}

struct object *object_new(const char *path, const struct object_body *body)
{
	static const struct object_operations know_nothing = { 0 };
	struct object *object = NEW(struct object);
	struct object_info *info = &object->info;

	object->body = *body;
	object->body.operations = body->operations ?: &know_nothing;
	if (body->access)
		file_access_share(body->access);

	info->kind = body->kind;
	info->path = xstrdup(path);
	info->name = *basename(info->path) ? basename(info->path) : info->path;
	info->build_id = body->build_id;
	info->is_missing = !body->operations && body->kind != OBJECT_UNKNOWN;
	if (body->file)
		describe_file(info, body->file);
	return object;
}

void object_free(struct object *object)
{
	if (object->body.operations->free)
		object->body.operations->free(object->body.self);
	elf_file_free(object->body.file);
	file_access_free(object->body.access);
	free((char *)object->info.path);
	free(object);
}

const struct object_info *object_info(const struct object *object)
{
	return &object->info;
}

bool object_is_intact(const struct object *object)
{
	return elf_file_is_intact(object->body.file);
}

uint64_t object_address(const struct object *object, uint64_t file_offset)
{
	const GElf_Phdr *best = NULL;

	if (!object->body.file)
		return file_offset;

	/* Segments can share a page of the file, and a code mapping starts with that whole page. */
	array_for_each(segment, object->body.file->layout.segments) {
		bool is_code = segment->p_flags & PF_X;

		if (segment->p_type != PT_LOAD)
			continue;
		if (is_code && file_offset - segment->p_offset < segment->p_filesz) {
			best = segment;
			break;
		}
		if (file_offset >= segment->p_offset - segment->p_offset % PAGE_BYTES &&
		    file_offset < roundup(segment->p_offset + segment->p_filesz, PAGE_BYTES) &&
		    (is_code || !best))
			best = segment;
	}
	return best ? file_offset - best->p_offset + best->p_vaddr : file_offset;
}

bool object_code_segment(const struct object *object, uint64_t addr, struct code_segment *out)
{
	const GElf_Phdr *best = NULL;

	if (!object->body.file)
		return false;
	array_for_each(segment, object->body.file->layout.segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && segment->p_filesz &&
		    addr < segment->p_vaddr + segment->p_filesz &&
		    (!best || segment->p_vaddr < best->p_vaddr))
			best = segment;
	if (best)
		*out = (struct code_segment){ best->p_vaddr, best->p_filesz, best->p_offset };
	return best;
}

#define ASK(object, operation, ...)                                                                \
	((object)->body.operations->operation                                                      \
		 ? (object)->body.operations->operation((object)->body.self, ##__VA_ARGS__)        \
		 : 0)

const uint8_t *object_bytes(struct object *object, uint64_t addr, size_t *size)
{
	return ASK(object, bytes, addr, size);
}

bool object_symbol(struct object *object, uint64_t addr, struct symbol *out)
{
	return ASK(object, symbol, addr, out);
}

bool object_symbol_named(struct object *object, const char *name, struct symbol *out)
{
	return ASK(object, symbol_named, name, out);
}

size_t object_source(struct object *object, uint64_t addr,
		     struct source_frame frames[MAX_INLINE_DEPTH])
{
	size_t depth;

	object_sources(object, &addr, 1, (struct source_frame(*)[MAX_INLINE_DEPTH])frames, &depth);
	return depth;
}

void object_sources(struct object *object, const uint64_t *addrs, size_t count,
		    struct source_frame frames[][MAX_INLINE_DEPTH], size_t *depths)
{
	if (!ASK(object, sources, addrs, count, frames, depths))
		memset(depths, 0, count * sizeof(*depths));
}

bool object_has_unwind_data(const struct object *object)
{
	return object->body.operations->unwind_table && arch_for(object->info.machine);
}

const struct unwind_table *object_unwind_table(struct object *object, uint64_t addr)
{
	return ASK(object, unwind_table, addr);
}

struct Dwarf *object_dwarf(struct object *object)
{
	return ASK(object, dwarf);
}

bool object_dwarf_function(struct object *object, uint64_t addr, struct dwarf_function *out)
{
	return ASK(object, dwarf_function, addr, out);
}

void object_finish(struct object *object)
{
	if (object->body.operations->finish)
		object->body.operations->finish(object->body.self);
}

bool object_awaits_download(struct object *object)
{
	return ASK(object, awaits_download);
}

int object_open_file(struct object *object, const char *path)
{
	return object->body.access ? file_access_open(object->body.access, path) : -1;
}
