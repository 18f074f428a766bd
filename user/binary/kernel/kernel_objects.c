/* Finds the kernel proper, its modules and its BPF programs, live and in recordings. */
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "binary/arch.h"
#include "binary/kernel/kernel_module.h"
#include "binary/kernel/kernel_object.h"
#include "binary/object_set_private.h"

/* Modules and BPF programs come and go, so all are let go after this long, or at this many. */
#define LOADED_LIFE_NS (30 * NS_PER_SECOND)
#define MAX_LOADED 256

static struct kernel_state *state_of(struct object_set *set)
{
	if (!set->kernel)
		set->kernel = kernel_state_new();
	return set->kernel;
}

void kernel_objects_clear(struct object_set *set)
{
	kernel_state_free(set->kernel);
}

void object_set_prefetch_kernel(struct object_set *set)
{
	struct kernel_state *state = state_of(set);

	if (!state->proper && !state->running && !state->request)
		state->request = kallsyms_request_start();
}

static struct kernel_object *inside(const struct object *object)
{
	return object->body.self;
}

/* Those that are still sampled are found again, and owned again. */
static void let_go_of_loaded(struct kernel_state *state)
{
	array_for_each(object, state->loaded) {
		inside(*object)->is_loaded = false;
		object_release(*object);
	}
	arrclear(state->loaded);
	arrclear(state->modules);
	if (state->running)
		memset(state->by_part, 0, arrlenu(state->running->parts) * sizeof(struct object *));
}

static void own_loaded(struct kernel_state *state, struct object *object)
{
	if (inside(object)->is_loaded)
		return;
	if (!arrlenu(state->loaded))
		state->let_go_ns = clock_now_ns() + LOADED_LIFE_NS;
	object_hold(object);
	inside(object)->is_loaded = true;
	arrput(state->loaded, object);
	if (inside(object)->part_name[0] == '[')
		arrput(state->modules, object);
}

static struct object *live_part(struct object_set *set, const struct kernel_part *part)
{
	struct object_key key = { .number = part->base, .origin = ORIGIN_LIVE_KERNEL };
	const char *path = part->name ?: KERNEL_PATH;
	struct object_entry *entry = object_set_entry(set, &key, path);

	if (!entry->object) {
		struct build_id id = kernel_module_build_id(part->name);
		struct object_body body = kernel_object_body(set->kernel, part, true, -1, &id);

		entry->object = object_set_add(set, path, &body);
		entry->object->entry = entry;
		entry->object->info.machine = arch_host()->machine;
		if (part->name)
			object_release(entry->object);
	}
	if (part->name)
		own_loaded(set->kernel, entry->object);
	return entry->object;
}

static struct object *asked_module(struct object_set *set, const char *name)
{
	array_for_each(module, set->kernel->modules)
		if (strcmp(inside(*module)->part_name, name) == 0)
			return *module;

	struct kernel_part part = { name, kernel_module_base(name) };
	return part.base ? live_part(set, &part) : NULL;
}

/* The kernel is asked about a BPF program each time, since its place soon goes to another. */
static struct object *asked_part_at(struct object_set *set, uint64_t runtime_addr)
{
	struct kernel_function function;
	struct object *object = NULL;

	array_for_each(module, set->kernel->modules)
		if (symbol_table_find(&inside(*module)->asked, runtime_addr))
			return *module;
	if (!kernel_text_function_at(set->kernel->text, runtime_addr, &function))
		return NULL;
	if (function.is_bpf)
		object = live_part(set, &(struct kernel_part){ function.part, function.start });
	else if (function.part[0])
		object = asked_module(set, function.part);
	if (!object || function.start < inside(object)->base)
		return NULL;
	kernel_object_learn(inside(object), &function);
	return object;
}

static struct object *listed_part_at(struct object_set *set, uint64_t runtime_addr)
{
	struct kernel_state *state = set->kernel;
	const struct kernel_part *part = kernel_state_listed_part(state, runtime_addr);

	if (!part)
		return NULL;

	struct object **object = &state->by_part[part - state->running->parts];
	*object = *object ?: live_part(set, part);
	return *object;
}

struct object *object_set_live_kernel(struct object_set *set, uint64_t runtime_addr,
				      uint64_t *object_addr)
{
	struct kernel_state *state = state_of(set);

	if (kernel_proper_holds(state->proper, runtime_addr)) {
		struct kernel_part whole = { NULL, state->proper->start };

		state->live_proper = state->live_proper ?: live_part(set, &whole);
		*object_addr = runtime_addr - whole.base;
		return state->live_proper;
	}

	/* Where the kernel hides its addresses, no offset can be given, and no address is. */
	*object_addr = 0;
	if (!state->proper && !kernel_state_list(state)->parts) {
		struct object_body body = { OBJECT_KERNEL, .operations = NULL };

		state->hidden = state->hidden ?: object_set_add(set, KERNEL_PATH, &body);
		return state->hidden;
	}

	if (arrlenu(state->loaded) >= MAX_LOADED ||
	    (arrlenu(state->loaded) && clock_now_ns() >= state->let_go_ns))
		let_go_of_loaded(state);

	struct object *object = (state->proper ? asked_part_at : listed_part_at)(set, runtime_addr);
	if (!object)
		return object_set_unknown(set);
	*object_addr = runtime_addr - inside(object)->base;
	return object;
}

/* "[a_b]" for "/lib/modules/6.1/a-b.ko.xz", as perf has it; a BPF program keeps its name. */
static char *module_name(const char *path)
{
	if (text_starts_with(path, "bpf_"))
		return xstrdup(path);

	const char *file = basename(path) + (path[0] == '[');
	char *name = xasprintf("[%.*s]", (int)strcspn(file, ".]"), file);

	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static int open_cached_list(const struct debug_places *places, const struct build_id *id)
{
	if (!places->build_id_cache || !id->size)
		return -1;

	AUTO_FREE char *path = build_id_path(id, places->build_id_cache, "/kallsyms");
	return file_access_open(places->own, path);
}

/* Offsets within a build are the same on every boot, wherever the kernel was placed. */
static struct object *add_recorded(struct object_set *set, const char *path,
				   const struct build_id *id)
{
	bool is_proper = text_starts_with(path, KERNEL_PATH);
	AUTO_FREE char *module = is_proper ? NULL : module_name(path);
	struct build_id running_id = kernel_module_build_id(module);
	bool is_running = build_id_matches(&running_id, id);
	int cached_fd = is_proper ? open_cached_list(&set->places, id) : -1;
	struct object_body body = { OBJECT_KERNEL, .build_id = *id };

	if (is_running && is_proper && cached_fd < 0)
		object_set_prefetch_kernel(set);
	if (is_running || cached_fd >= 0)
		body = kernel_object_body(state_of(set), &(struct kernel_part){ module, 0 },
					  is_running, cached_fd, id);

	struct object *object = object_set_add(set, module ?: KERNEL_PATH, &body);
	object->info.machine = is_running ? arch_host()->machine : EM_NONE;
	return object;
}

struct object *object_set_recorded_kernel(struct object_set *set, const char *path,
					  const struct build_id *build_id)
{
	struct object_key key = { .build_id = build_id_of(build_id->bytes, build_id->size),
				  .origin = ORIGIN_RECORDED_KERNEL };
	struct object_entry *entry = object_set_entry(set, &key, path);

	if (!entry->object)
		entry->object = add_recorded(set, path, build_id);
	return entry->object;
}
