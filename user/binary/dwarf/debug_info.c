#include "binary/dwarf/debug_info.h"

#include <dwarf.h>
#include <string.h>

#include "base/array.h"
#include "binary/dwarf/dwarf_excerpt.h"
#include "binary/dwarf/dwarf_function.h"
#include "binary/dwarf/dwarf_name.h"
#include "binary/dwarf/dwarf_split.h"
#include "binary/dwarf/dwarf_units.h"
#include "binary/dwarf/dwarf_walk.h"

/* How far a unit has been searched for functions. */
enum scope_search {
	SEARCHED_NOT,
	SEARCHED_NAMESPACES, /* where nearly all are */
	SEARCHED_EVERYWHERE, /* inside classes and other functions too */
};

struct unit {
	Dwarf_Die die;	/* has the lines and the ranges */
	Dwarf_Die root; /* has the functions: the same, or the split unit */
	Dwarf_Addr list_base;
	bool has_scopes;
	enum scope_search searched;
	struct range_map functions;
};

struct debug_function {
	Dwarf_Die die;
	bool is_indexed;
	struct range_map calls; /* to the innermost at each address */
};

struct inlined_call {
	Dwarf_Die die;
	uint32_t caller;	  /* another call, or NO_ID for the function itself */
	struct source_frame site; /* the callee's name, and the place of the call; read lazily */
};

struct debug_info {
	struct debug_info_source source;
	struct dwarf_view view, shared_view;
	struct elf_file *shared_file;
	struct split_units split;
	struct dwarf_namer namer;
	struct dwarf_units index;

	struct unit *units;
	struct debug_function *functions;
	struct inlined_call *calls;
	struct idmap unit_by_number, name_by_origin, path_by_pointer;
};

static void attach_shared_file(struct debug_info *info)
{
	const struct debug_info_source *source = &info->source;

	info->shared_file =
		debug_file_find_shared(&source->search, source->holder, source->may_download);
	if (!info->shared_file)
		return;
	info->shared_view.has_data = source->with_data;
	dwarf_view_load(&info->shared_view, info->shared_file);
	if (dwarf_view_begin(&info->shared_view, info->shared_file))
		dwarf_setalt(info->view.dwarf, info->shared_view.dwarf);
}

static bool take_excerpt(struct debug_info *info)
{
	const struct debug_info_source *source = &info->source;

	if (!source->expected || source->with_data || info->view.sections[SECTION_INFO].bytes)
		return false;

	AUTO_ARRAY uint64_t *addrs = idmap_keys(source->expected);
	return dwarf_excerpt_take(&info->view, &info->index, source->holder, addrs, arrlenu(addrs));
}

/* Fills in a debug_info that has only its source, and perhaps some sections. */
static bool begin(struct debug_info *info)
{
	const struct debug_info_source *source = &info->source;

	info->split = (struct split_units){ .program = source->program,
					    .access = source->search.access,
					    .skeletons = &info->view };
	info->view.has_data = source->with_data;
	dwarf_view_load_section(&info->view, source->holder, SECTION_ARANGES);
	dwarf_units_init(&info->index, &info->view, source->holder);

	bool is_excerpt = take_excerpt(info);
	dwarf_view_load(&info->view, source->holder);
	if (!dwarf_view_begin(&info->view, source->holder))
		return false;
	if (is_excerpt)
		dwarf_excerpt_add_lines(&info->view, source->holder);
	attach_shared_file(info);
	return true;
}

struct debug_info *debug_info_open(const struct debug_info_source *source,
				   struct dwarf_preload *preload)
{
	if (!preload && !elf_file_has_dwarf(source->holder))
		return NULL;

	struct debug_info *info = NEW(struct debug_info);
	info->source = *source;
	info->view = dwarf_preload_wait(preload);
	if (begin(info))
		return info;
	debug_info_free(info);
	return NULL;
}

/* Leaves only the source. */
static void clear(struct debug_info *info)
{
	array_for_each(unit, info->units)
		range_map_clear(&unit->functions);
	array_for_each(function, info->functions)
		range_map_clear(&function->calls);
	arrfree(info->units);
	arrfree(info->functions);
	arrfree(info->calls);
	dwarf_units_clear(&info->index);
	idmap_clear(&info->unit_by_number);
	idmap_clear(&info->name_by_origin);
	idmap_clear(&info->path_by_pointer);
	dwarf_namer_clear(&info->namer);
	split_units_clear(&info->split);
	dwarf_view_clear(&info->view);
	dwarf_view_clear(&info->shared_view);
	elf_file_free(info->shared_file);
	*info = (struct debug_info){ .source = info->source };
}

void debug_info_free(struct debug_info *info)
{
	if (info)
		clear(info);
	free(info);
}

bool debug_info_lacks_shared_file(const struct debug_info *info)
{
	return info && !info->shared_file && debug_file_has_shared(info->source.holder);
}

bool debug_info_is_intact(const struct debug_info *info)
{
	return !info ||
	       (elf_file_is_intact(info->shared_file) && elf_file_is_intact(info->split.package));
}

Dwarf *debug_info_dwarf(const struct debug_info *info)
{
	return info->view.dwarf;
}

static void find_root(struct debug_info *info, struct unit *unit)
{
	uint8_t type = 0;

	dwarf_cu_info(unit->die.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
	if (type == DW_UT_skeleton && split_units_find(&info->split, &unit->die, &unit->root))
		dwarf_lowpc(&unit->die, &unit->list_base);
	else
		unit->root = unit->die;

	int language = dwarf_srclang(&unit->root);
	unit->has_scopes = language != DW_LANG_C89 && language != DW_LANG_C &&
			   language != DW_LANG_C99 && language != DW_LANG_C11;
}

static void search_further(struct debug_info *info, struct unit *unit)
{
	if (unit->searched++ == SEARCHED_NOT)
		find_root(info, unit);

	struct dwarf_walk walk = { .path = { unit->root } };
	bool descend = true;
	for (Dwarf_Die *die; (die = dwarf_walk_next(&walk, descend));) {
		int tag = dwarf_tag(die);

		if (tag == DW_TAG_subprogram &&
		    dwarf_units_add_ranges(&info->index, die, unit->list_base, &unit->functions,
					   arrlenu(info->functions)))
			arrput(info->functions, ((struct debug_function){ .die = *die }));
		descend = tag == DW_TAG_namespace || unit->searched == SEARCHED_EVERYWHERE;
	}
}

static struct unit *unit_at(struct debug_info *info, uint64_t addr)
{
	if (!dwarf_units_cover(&info->index, addr)) {
		clear(info);
		info->source.expected = NULL;
		begin(info);
	}

	uint32_t number = info->view.dwarf ? dwarf_units_find(&info->index, addr) : NO_ID;
	if (number == NO_ID)
		return NULL;

	uint32_t *index = idmap_slot(&info->unit_by_number, number);
	if (*index == NO_ID) {
		struct unit unit = { 0 };

		if (!dwarf_units_die(&info->index, number, &unit.die))
			return NULL;
		*index = arrlenu(info->units);
		arrput(info->units, unit);
	}
	return &info->units[*index];
}

static struct debug_function *function_at(struct debug_info *info, struct unit *unit, uint64_t addr)
{
	for (;; search_further(info, unit)) {
		uint32_t index = range_map_find(&unit->functions, addr);

		if (index != NO_ID)
			return &info->functions[index];
		if (unit->searched == SEARCHED_EVERYWHERE)
			return NULL;
	}
}

bool debug_info_function(struct debug_info *info, uint64_t addr, struct dwarf_function *out)
{
	struct unit *unit = unit_at(info, addr);
	const struct debug_function *function = unit ? function_at(info, unit, addr) : NULL;

	if (function)
		*out = (struct dwarf_function){ function->die, unit->list_base };
	return function;
}

/* A callee is added after its caller, so the innermost call wins at each address. */
static void index_calls(struct debug_info *info, const struct unit *unit,
			struct debug_function *function)
{
	struct dwarf_walk walk = { .path = { function->die } };
	uint32_t call_at_depth[MAX_ENTRY_DEPTH] = { NO_ID };
	bool descend = true;

	function->is_indexed = true;
	for (Dwarf_Die *die; (die = dwarf_walk_next(&walk, descend));) {
		uint32_t call = call_at_depth[walk.depth - 1];
		int tag = dwarf_tag(die);

		if (tag == DW_TAG_inlined_subroutine) {
			arrput(info->calls, ((struct inlined_call){ .die = *die, .caller = call }));
			call = arrlenu(info->calls) - 1;
			dwarf_units_add_ranges(&info->index, die, unit->list_base, &function->calls,
					       call);
		}
		call_at_depth[walk.depth] = call;
		descend = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
			  tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
	}
}

/* `name` is one of the unit's own strings, so its address is enough to know it again by. */
static const char *full_path(struct debug_info *info, struct unit *unit, const char *name)
{
	if (!name || strcmp(name, "???") == 0)
		return NULL;

	uint32_t *id = idmap_slot(&info->path_by_pointer, (uintptr_t)name);
	if (*id == NO_ID) {
		Dwarf_Attribute attribute;
		const char *folder =
			dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
		bool can_join = name[0] != '/' && folder && folder[0] == '/';
		AUTO_FREE char *path = can_join ? xasprintf("%s/%s", folder, name) : xstrdup(name);

		for (char *dot = path; (dot = strstr(dot, "/./"));)
			memmove(dot, dot + 2, strlen(dot + 2) + 1);
		*id = intern_string(info->source.names, path);
	}
	return intern_get(info->source.names, *id);
}

static const char *callee_name(struct debug_info *info, const struct unit *unit, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin;

	if (!dwarf_formref_die(dwarf_attr(call, DW_AT_abstract_origin, &attribute), &origin))
		origin = *call;

	uint32_t *id = idmap_slot(&info->name_by_origin, (uintptr_t)origin.addr);
	if (*id == NO_ID) {
		AUTO_FREE char *name =
			dwarf_namer_function(&info->namer, &origin, unit->has_scopes);

		*id = intern_string(info->source.names, name ?: "");
	}
	return intern_get(info->source.names, *id);
}

static bool skips_line_tables(const struct debug_info *info)
{
	return info->source.search.places->skips_line_tables;
}

static void read_site(struct debug_info *info, struct unit *unit, struct inlined_call *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word number;

	call->site.function = callee_name(info, unit, &call->die);
	if (skips_line_tables(info))
		return;
	if (dwarf_formudata(dwarf_attr(&call->die, DW_AT_call_line, &attribute), &number) == 0)
		call->site.line = number;
	if (dwarf_formudata(dwarf_attr(&call->die, DW_AT_call_file, &attribute), &number) == 0 &&
	    dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
		call->site.file = full_path(info, unit, dwarf_filesrc(files, number, NULL, NULL));
}

static struct source_frame position_at(struct debug_info *info, struct unit *unit, uint64_t addr)
{
	Dwarf_Line *row = skips_line_tables(info) ? NULL : dwarf_getsrc_die(&unit->die, addr);
	int line;

	if (!row || dwarf_lineno(row, &line) < 0)
		return (struct source_frame){ 0 };
	return (struct source_frame){ NULL, full_path(info, unit, dwarf_linesrc(row, NULL, NULL)),
				      line };
}

size_t debug_info_frames(struct debug_info *info, uint64_t addr,
			 struct source_frame frames[MAX_INLINE_DEPTH])
{
	struct unit *unit = unit_at(info, addr);

	if (!unit)
		return 0;

	struct debug_function *function = function_at(info, unit, addr);
	if (function && !function->is_indexed)
		index_calls(info, unit, function);

	/* The last frame is the function's own, so calls past the limit only move its position. */
	size_t last = 0;
	frames[0] = position_at(info, unit, addr);
	for (uint32_t index = function ? range_map_find(&function->calls, addr) : NO_ID;
	     index != NO_ID; index = info->calls[index].caller) {
		struct inlined_call *call = &info->calls[index];

		if (!call->site.function)
			read_site(info, unit, call);
		if (call->site.function[0] && last + 1 < MAX_INLINE_DEPTH)
			frames[last++].function = call->site.function;
		frames[last] = (struct source_frame){ NULL, call->site.file, call->site.line };
	}
	return last || frames[0].file ? last + 1 : 0;
}
