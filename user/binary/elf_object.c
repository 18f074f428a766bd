#include "binary/elf_object.h"

#include "base/array.h"
#include "base/idmap.h"
#include "binary/demangle.h"
#include "binary/dwarf/debug_info.h"
#include "binary/dwarf/dwarf_view.h"
#include "binary/elf/elf_plt.h"
#include "binary/elf/elf_symbols.h"
#include "binary/go_table.h"
#include "binary/unwind/unwind_compiler.h"

/* Each is read once, when first needed. */
enum elf_part {
	PART_DEBUG_FILE = 1,
	PART_SYMBOLS = 2,
	PART_PLT = 4,
	PART_GO = 8,
	PART_UNWIND = 16,
	PART_SOURCE = 32,
	PART_DATA = 64,
	PART_DOWNLOAD = 128,
};

struct unwind_piece {
	struct unwind_table *table; /* NULL if it has no rows */
	bool is_compiled;
};

struct elf_object {
	const struct elf_file *file;
	struct debug_search search;
	unsigned parts_read;

	struct elf_file *debug_file, *embedded_file;
	struct symbol_table functions;
	struct elf_plt *plt;
	struct go_table *go;
	struct unwind_compiler *unwind;
	struct unwind_piece *pieces; /* one for each piece of the file's code */
	uint64_t first_piece, piece_count;
	struct dwarf_preload *preload;
	struct debug_info *debug_info;

	/* Copies, which stay right when a file is overwritten. */
	struct intern *names;
	struct idmap name_by_start;
	struct idmap checked_size_by_start; /* of functions that unwind data has bounded */
};

static bool begin_part(struct elf_object *object, enum elf_part part)
{
	bool is_new = !(object->parts_read & part);

	object->parts_read |= part;
	return is_new;
}

static bool is_intact(const struct elf_object *object)
{
	return elf_file_is_intact(object->file) && elf_file_is_intact(object->debug_file) &&
	       debug_info_is_intact(object->debug_info);
}

static const struct elf_file *debug_file(struct elf_object *object)
{
	if (!begin_part(object, PART_DEBUG_FILE) || !is_intact(object))
		return object->debug_file;
	if (!elf_file_has_dwarf(object->file))
		object->debug_file = debug_file_find(&object->search, object->file);
	if (object->search.places->expects_lines)
		object->preload = dwarf_preload_start(object->debug_file ?: object->file);
	return object->debug_file;
}

static void release_pages(const struct elf_object *object)
{
	elf_file_release_pages(object->file);
	elf_file_release_pages(object->debug_file);
}

static void read_symbols(struct elf_object *object)
{
	struct symbol_table *table = &object->functions;

	/* A file's own table may have been thinned out, so the debug file's is read as well. */
	bool has_own = elf_symbols_add(table, object->file, SHT_SYMTAB);
	if (!elf_symbols_add(table, debug_file(object), SHT_SYMTAB)) {
		elf_symbols_add(table, object->file, SHT_DYNSYM);
		if (!has_own && !object->embedded_file)
			object->embedded_file = elf_symbols_embedded_file(object->file);
		elf_symbols_add(table, object->embedded_file, SHT_SYMTAB);
	}
	symbol_table_seal(table);
	if (!is_intact(object))
		symbol_table_clear(table);
	/* Choosing among aliases read names all over the file, and few will be wanted again. */
	release_pages(object);
}

static const struct symbol_table *functions(struct elf_object *object)
{
	if (begin_part(object, PART_SYMBOLS) && is_intact(object))
		read_symbols(object);
	return &object->functions;
}

static struct elf_plt *plt(struct elf_object *object)
{
	if (begin_part(object, PART_PLT) && is_intact(object))
		object->plt = elf_plt_new(object->file);
	return object->plt;
}

static const struct go_table *go_table(struct elf_object *object)
{
	if (begin_part(object, PART_GO) && is_intact(object))
		object->go = go_table_open(&object->file->layout);
	return object->go;
}

static struct unwind_compiler *unwind_compiler(struct elf_object *object)
{
	if (!begin_part(object, PART_UNWIND) || !is_intact(object))
		return object->unwind;

	const struct elf_file *debug = debug_file(object);

	object->unwind = unwind_compiler_new(&object->file->layout, go_table(object),
					     debug ? debug->elf : NULL);
	if (object->unwind) {
		struct address_range code = unwind_compiler_code(object->unwind);

		object->first_piece = code.start >> UNWIND_PIECE_BITS;
		object->piece_count =
			((code.end - 1) >> UNWIND_PIECE_BITS) - object->first_piece + 1;
		object->pieces = xcalloc(object->piece_count, sizeof(*object->pieces));
	}
	return object->unwind;
}

static void compile_piece(struct elf_object *object, uint64_t addr, struct unwind_piece *piece)
{
	piece->is_compiled = true;
	piece->table = unwind_compiler_piece(object->unwind, addr);
	if (!is_intact(object))
		unwind_table_free(TAKE(piece->table));
}

static const struct unwind_table *unwind_table(void *self, uint64_t addr)
{
	struct elf_object *object = self;

	if (!object->unwind && !unwind_compiler(object))
		return NULL;

	uint64_t index = (addr >> UNWIND_PIECE_BITS) - object->first_piece;
	if (index >= object->piece_count)
		return NULL;
	if (!object->pieces[index].is_compiled)
		compile_piece(object, addr, &object->pieces[index]);
	return object->pieces[index].table;
}

static const char *keep_name(struct elf_object *object, const char *name)
{
	return name ? intern_get(object->names, intern_string(object->names, name)) : NULL;
}

enum naming {
	NAMING_LINKER,
	NAMING_STUB,
	NAMING_PLAIN
};

static char *readable_name(const char *name, enum naming naming)
{
	if (naming == NAMING_PLAIN)
		return xstrdup(name);

	AUTO_FREE char *plain = demangle(name);
	return naming == NAMING_STUB ? xasprintf("%s@plt", plain) : TAKE(plain);
}

/* Replaces the symbol's name, which points into a file, with a readable copy. */
static bool settle_name(struct elf_object *object, struct symbol *symbol, enum naming naming)
{
	uint32_t *id = idmap_slot(&object->name_by_start, symbol->start);

	if (*id == NO_ID) {
		AUTO_FREE char *name = readable_name(symbol->name, naming);

		if (!is_intact(object))
			return false;
		*id = intern_string(object->names, name);
	}
	symbol->name = intern_get(object->names, *id);
	return true;
}

static bool find_unwind_bounds(struct elf_object *object, uint64_t addr, struct symbol *out)
{
	struct address_range bounds;

	if (!unwind_compiler(object) || !unwind_compiler_function(object->unwind, addr, &bounds))
		return false;
	*out = (struct symbol){ NULL, bounds.start, bounds.end - bounds.start };

	uint32_t *size = idmap_slot(&object->checked_size_by_start, out->start);
	if (*size == NO_ID && is_intact(object))
		*size = out->size;
	return *size == out->size;
}

/* Stripped functions may lie between a symbol without a size and the next. Unwind data tells. */
static bool bound_unsized(struct elf_object *object, uint64_t addr, struct symbol *symbol)
{
	struct symbol bounds;

	if (find_unwind_bounds(object, symbol->start, &bounds)) {
		symbol->size = MIN(symbol->size, bounds.start + bounds.size - symbol->start);
		return addr - symbol->start < symbol->size;
	}
	return !find_unwind_bounds(object, addr, &bounds);
}

static bool find_stub(struct elf_object *object, uint64_t addr, struct symbol *out)
{
	struct raw_symbol stub;

	if (!elf_plt_find(object->plt, functions(object), addr, &stub))
		return false;
	*out = (struct symbol){ stub.name, stub.start, stub.size };
	return settle_name(object, out, NAMING_STUB);
}

static bool find_function(struct elf_object *object, uint64_t addr, struct symbol *out)
{
	const struct raw_symbol *raw = symbol_table_find(functions(object), addr);

	if (!raw)
		return false;
	*out = (struct symbol){ raw->name, raw->start, raw->size };
	return (!raw->is_unsized || bound_unsized(object, addr, out)) &&
	       settle_name(object, out, NAMING_LINKER);
}

static bool find_symbol(void *self, uint64_t addr, struct symbol *out)
{
	struct elf_object *object = self;

	/* Go's own table comes first, so that stripping a program changes none of its names. */
	if (go_table(object) && go_table_symbol(object->go, addr, out) && out->name)
		return settle_name(object, out, NAMING_PLAIN);

	bool is_named = elf_plt_holds(plt(object), addr) ? find_stub(object, addr, out)
							 : find_function(object, addr, out);
	return is_named || find_unwind_bounds(object, addr, out);
}

/* `part` is PART_SOURCE, or PART_DATA, which includes it. */
static struct debug_info *debug_info(struct elf_object *object, enum elf_part part)
{
	if (!is_intact(object))
		return NULL;
	if (begin_part(object, part)) {
		struct debug_info_source source = {
			.program = object->file,
			.holder = debug_file(object) ?: object->file,
			.search = object->search,
			.names = object->names,
			.expected = &object->name_by_start,
			.may_download = object->parts_read & PART_DOWNLOAD,
			.with_data = part == PART_DATA,
		};

		begin_part(object, PART_SOURCE);
		debug_info_free(object->debug_info);
		object->debug_info = debug_info_open(&source, TAKE(object->preload));
	}
	return object->debug_info;
}

static size_t find_go_source(struct elf_object *object, uint64_t addr, struct source_frame *frames)
{
	size_t count = go_table(object) ? go_table_source(object->go, addr, frames) : 0;

	for (size_t i = 0; i < count; i++) {
		frames[i].function = keep_name(object, frames[i].function);
		frames[i].file = keep_name(object, frames[i].file);
	}
	return count;
}

/* Go's own table has all the lines of such code, so its padding need not send us to DWARF. */
static bool is_go_code(struct elf_object *object, uint64_t addr)
{
	struct symbol function;

	return go_table(object) && go_table_symbol(object->go, addr, &function);
}

/* Most objects have no debug information, and say so without a system call. */
static struct debug_info *source_info(struct elf_object *object)
{
	bool has_none = !object->debug_info && object->parts_read & PART_SOURCE;

	return has_none ? NULL : debug_info(object, PART_SOURCE);
}

static bool find_sources(void *self, const uint64_t *addrs, size_t count,
			 struct source_frame frames[][MAX_INLINE_DEPTH], size_t *depths)
{
	struct elf_object *object = self;
	struct debug_info *info = NULL;
	bool has_any = false;

	for (size_t i = 0; i < count; i++) {
		depths[i] = find_go_source(object, addrs[i], frames[i]);
		if (!depths[i] && !is_go_code(object, addrs[i]) &&
		    (info = info ?: source_info(object)))
			depths[i] = debug_info_frames(info, addrs[i], frames[i]);
		has_any |= depths[i] > 0;
	}
	return has_any && is_intact(object);
}

static Dwarf *find_dwarf(void *self)
{
	const struct debug_info *info = debug_info(self, PART_DATA);

	return info ? debug_info_dwarf(info) : NULL;
}

static bool find_dwarf_function(void *self, uint64_t addr, struct dwarf_function *out)
{
	struct debug_info *info = debug_info(self, PART_DATA);

	return info && debug_info_function(info, addr, out);
}

static const uint8_t *find_bytes(void *self, uint64_t addr, size_t *size)
{
	const struct elf_object *object = self;
	struct elf_extent extent = elf_layout_at(&object->file->layout, addr, 0);

	*size = extent.size;
	return elf_file_is_intact(object->file) ? extent.bytes : NULL;
}

static bool lacks_dwarf(struct elf_object *object)
{
	return !debug_file(object) && is_intact(object) && !elf_file_has_dwarf(object->file);
}

static bool awaits_download(void *self)
{
	struct elf_object *object = self;

	if (object->parts_read & PART_DOWNLOAD || !object->file->build_id.size ||
	    !debuginfod_is_wanted())
		return false;
	return !is_intact(object) || lacks_dwarf(object) ||
	       debug_info_lacks_shared_file(object->debug_info);
}

static void finish(void *self)
{
	struct elf_object *object = self;

	/* Lines are read next, which takes the most memory that a recording ever needs. */
	release_pages(object);
	if (object->search.places->servers.is_deferred || !is_intact(object) ||
	    !begin_part(object, PART_DOWNLOAD))
		return;
	if (debug_info_lacks_shared_file(object->debug_info))
		object->parts_read &= ~(PART_SOURCE | PART_DATA);
	if (!lacks_dwarf(object))
		return;
	object->debug_file = debug_file_download(object->search.places, &object->file->build_id);
	if (!object->debug_file)
		return;
	symbol_table_clear(&object->functions);
	idmap_clear(&object->name_by_start);
	object->parts_read &= ~(PART_SYMBOLS | PART_SOURCE | PART_DATA);
}

static void release(void *self)
{
	struct elf_object *object = self;

	symbol_table_clear(&object->functions);
	elf_plt_free(object->plt);
	dwarf_preload_discard(object->preload);
	debug_info_free(object->debug_info);
	for (uint64_t i = 0; i < object->piece_count; i++)
		unwind_table_free(object->pieces[i].table);
	free(object->pieces);
	unwind_compiler_free(object->unwind);
	go_table_free(object->go);
	elf_file_free(object->debug_file);
	elf_file_free(object->embedded_file);
	intern_free(object->names);
	idmap_clear(&object->name_by_start);
	idmap_clear(&object->checked_size_by_start);
	free(object);
}

struct object_body elf_object_body(struct elf_file *file, struct file_access *access,
				   struct debug_places *places)
{
	static const struct object_operations operations = {
		.symbol = find_symbol,
		.sources = find_sources,
		.bytes = find_bytes,
		.unwind_table = unwind_table,
		.dwarf = find_dwarf,
		.dwarf_function = find_dwarf_function,
		.awaits_download = awaits_download,
		.finish = finish,
		.free = release,
	};
	struct elf_object *object = NEW(struct elf_object);

	object->file = file;
	object->search = (struct debug_search){ places, access };
	object->names = intern_new();
	return (struct object_body){
		OBJECT_FILE, &operations, object, file, access, file->build_id
	};
}
