/* The kernel proper, its modules and its BPF programs as objects, live and in recordings. */
#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "binary/arch.h"
#include "binary/demangle.h"
#include "binary/kernel/kallsyms.h"
#include "binary/kernel/kernel_arch.h"
#include "binary/kernel/kernel_proper.h"
#include "binary/object_set_private.h"

/* Reading kallsyms takes tens of milliseconds, so the pause before doing it again doubles. */
#define FIRST_PAUSE_NS (100 * NS_PER_MS)
#define LONGEST_PAUSE_NS (30 * NS_PER_SECOND)
#define MAX_LIST_BYTES (256 << 20)

struct kernel_state {
	struct kernel_text *text;
	struct kernel_proper *proper; /* if there is one, only other code needs the list */
	struct object *live_proper;
	struct kallsyms_request *request;
	struct kallsyms *running;
	struct object **by_part; /* of `running`; NULL until asked for */
	struct object *hidden;
	struct idmap strays; /* addresses that a fresh list did not explain */
	uint64_t next_load_ns, pause_ns;
};

struct kernel_object {
	struct kernel_state *state;
	char *part_name; /* NULL for the kernel proper */
	uint64_t base;	 /* 0 until known */
	bool is_running;
	int cached_fd; /* perf's copy of the list, which is quicker to read; or -1 */
	struct kallsyms *cached;
	struct intern *copies; /* of names and code, which outlast any one list */
	struct idmap code_by_start;
	struct symbol *answers; /* growable array: what the cached list gave */
	struct idmap answer_by_addr;
};

static struct kernel_state *state_of(struct object_set *set)
{
	if (!set->kernel) {
		set->kernel = NEW(struct kernel_state);
		set->kernel->text = kernel_text_new();
		set->kernel->proper = kernel_proper_new(set->kernel->text);
	}
	return set->kernel;
}

void kernel_objects_clear(struct object_set *set)
{
	if (!set->kernel)
		return;
	kallsyms_request_cancel(set->kernel->request);
	kallsyms_free(set->kernel->running);
	free(set->kernel->by_part);
	kernel_proper_free(set->kernel->proper);
	kernel_text_free(set->kernel->text);
	idmap_clear(&set->kernel->strays);
	free(set->kernel);
}

static void load_running(struct kernel_state *state)
{
	kallsyms_free(state->running);
	free(state->by_part);
	/* A list that was read ahead may be stale already. */
	if (!state->request)
		state->pause_ns = MAX(state->pause_ns, FIRST_PAUSE_NS);
	state->running = kallsyms_request_wait(TAKE(state->request) ?: kallsyms_request_start());
	state->by_part = xcalloc(arrlenu(state->running->parts) + 1, sizeof(struct object *));
	state->next_load_ns = clock_now_ns() + state->pause_ns;
	state->pause_ns = MIN(2 * state->pause_ns + FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
}

void object_set_expect_kernel(struct object_set *set)
{
	struct kernel_state *state = state_of(set);

	if (!state->proper && !state->running && !state->request)
		state->request = kallsyms_request_start();
}

static struct kallsyms *running_list(struct kernel_state *state)
{
	if (!state->running)
		load_running(state);
	return state->running;
}

static struct kallsyms *read_cached_list(int fd)
{
	struct stat status;
	size_t size =
		fstat(fd, &status) == 0 && status.st_size < MAX_LIST_BYTES ? status.st_size : 0;
	char *text = xmalloc(size + 1);
	ssize_t got = pread(fd, text, size, 0);

	text[MAX(got, 0)] = '\0';
	return kallsyms_parse(text, &(struct idmap){ 0 });
}

static struct kallsyms *list_of(struct kernel_object *object)
{
	if (object->cached_fd >= 0 && !object->cached)
		object->cached = read_cached_list(object->cached_fd);
	return object->cached ?: running_list(object->state);
}

static const struct raw_symbol *listed_function(struct kernel_object *object, uint64_t addr)
{
	struct kallsyms *list = list_of(object);

	if (!object->base) {
		const struct kernel_part *named = kallsyms_part_named(list, object->part_name);

		object->base = named ? named->base : 0;
	}

	const struct kernel_part *part = kallsyms_part_at(list, object->base + addr);
	const struct raw_symbol *raw = symbol_table_find(&list->functions, object->base + addr);
	if (!object->base || !part || !raw || raw->start < object->base ||
	    strcmp(part->name ?: "", object->part_name ?: "") != 0)
		return NULL;
	return raw;
}

static bool look_up(struct kernel_object *object, uint64_t addr, struct symbol *out)
{
	struct kernel_proper *proper =
		object->is_running && !object->part_name ? object->state->proper : NULL;

	if (proper)
		object->base = proper->start;

	const struct raw_symbol *raw =
		proper ? kernel_proper_function_at(proper, object->base + addr)
		       : listed_function(object, addr);
	if (!raw)
		return false;

	AUTO_FREE char *name = demangle(raw->name);
	*out = (struct symbol){ intern_get(object->copies, intern_string(object->copies, name)),
				raw->start - object->base, raw->size };
	return true;
}

static bool find_symbol(void *self, uint64_t addr, struct symbol *out)
{
	struct kernel_object *object = self;

	if (object->cached_fd < 0)
		return look_up(object, addr, out);

	uint32_t *index = idmap_slot(&object->answer_by_addr, addr);
	if (*index == NO_ID) {
		struct symbol answer = { 0 };

		look_up(object, addr, &answer);
		*index = arrlenu(object->answers);
		arrput(object->answers, answer);
	}
	*out = object->answers[*index];
	return out->name;
}

/* Makes room for debug information, which is read next. A new address brings the list back. */
static void drop_cached_list(void *self)
{
	struct kernel_object *object = self;

	kallsyms_free(TAKE(object->cached));
}

static bool find_named(void *self, const char *name, struct symbol *out)
{
	struct kernel_object *object = self;
	struct kallsyms *list = list_of(object);
	const struct kernel_part *part = kallsyms_part_named(list, object->part_name);
	const struct raw_symbol *raw = kallsyms_only_named(list, name);

	return part && raw && find_symbol(object, raw->start - part->base, out);
}

/* 0 if it is hidden. */
static uint64_t running_base(struct kernel_state *state)
{
	if (state->proper)
		return state->proper->start;

	const struct kernel_part *part = kallsyms_part_named(running_list(state), NULL);
	return part ? part->base : 0;
}

static const uint8_t *find_bytes(void *self, uint64_t addr, size_t *size)
{
	struct kernel_object *object = self;
	struct symbol function;

	if (!object->is_running || !find_symbol(object, addr, &function))
		return NULL;

	uint32_t *id = idmap_slot(&object->code_by_start, function.start);
	if (*id == NO_ID) {
		uint64_t kernel_base = running_base(object->state);

		if (!kernel_base)
			return NULL;

		uint64_t runtime_addr =
			(object->part_name ? object->base : kernel_base) + function.start;
		AUTO_FREE uint8_t *code = xmalloc(function.size);
		if (!kernel_text_read(object->state->text, runtime_addr, code, function.size))
			return NULL;
		arch_host()->kernel->hide_addresses(code, function.size, runtime_addr, kernel_base);
		*id = intern_bytes(object->copies, code, function.size);
	}

	uint64_t into = addr - function.start;
	if (into >= intern_size(object->copies, *id))
		return NULL;
	*size = intern_size(object->copies, *id) - into;
	return (const uint8_t *)intern_get(object->copies, *id) + into;
}

static void release(void *self)
{
	struct kernel_object *object = self;

	free(object->part_name);
	fd_cleanup(&object->cached_fd);
	kallsyms_free(object->cached);
	intern_free(object->copies);
	idmap_clear(&object->code_by_start);
	arrfree(object->answers);
	idmap_clear(&object->answer_by_addr);
	free(object);
}

/* Takes `cached_fd`. */
static struct object_body body_of(struct kernel_state *state, const struct kernel_part *part,
				  bool is_running, int cached_fd, const struct build_id *id)
{
	static const struct object_operations operations = { .symbol = find_symbol,
							     .symbol_named = find_named,
							     .bytes = find_bytes,
							     .finish = drop_cached_list,
							     .free = release };
	struct kernel_object *object = NEW(struct kernel_object);

	object->state = state;
	object->part_name = part->name ? xstrdup(part->name) : NULL;
	object->base = part->base;
	object->is_running = is_running;
	object->cached_fd = cached_fd;
	object->copies = intern_new();
	return (struct object_body){ OBJECT_KERNEL, &operations, object, .build_id = *id };
}

/* The path of one of a module's files in /sys, given its name in brackets. To be freed. */
static char *module_file(const char *part_name, const char *file)
{
	return xasprintf("/sys/module/%.*s/%s", (int)strcspn(part_name + 1, "]"), part_name + 1,
			 file);
}

static struct build_id running_build_id(const char *part_name)
{
	AUTO_FREE char *path = part_name ? module_file(part_name, "notes/.note.gnu.build-id")
					 : xstrdup("/sys/kernel/notes");
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint8_t notes[4096];
	ssize_t size = fd < 0 ? 0 : read(fd, notes, sizeof(notes));

	return build_id_from_notes(notes, MAX(size, 0));
}

static struct object *live_part(struct object_set *set, const struct kernel_part *part)
{
	struct object_key key = { .number = part->base, .origin = ORIGIN_LIVE_KERNEL };
	const char *path = part->name ?: KERNEL_PATH;
	struct object_entry *entry = object_set_entry(set, &key, path);

	if (!entry->object) {
		struct build_id id = running_build_id(part->name);
		struct object_body body = body_of(set->kernel, part, true, -1, &id);

		entry->object = object_set_add(set, path, &body);
		entry->object->info.machine = arch_host()->machine;
	}
	return entry->object;
}

/* The place of a BPF program that is unloaded soon goes to another. */
static const struct kernel_part *loaded_part_at(struct kallsyms *list, uint64_t runtime_addr)
{
	const struct kernel_part *part = kallsyms_part_at(list, runtime_addr);

	return part && part->name && kallsyms_is_unloaded(list, runtime_addr) ? NULL : part;
}

/* Code that the list does not know may have been loaded since it was read. */
static const struct kernel_part *place(struct kernel_state *state, uint64_t runtime_addr)
{
	const struct kernel_part *part = loaded_part_at(state->running, runtime_addr);

	if (part || idmap_get(&state->strays, runtime_addr) != NO_ID ||
	    clock_now_ns() < state->next_load_ns)
		return part;
	load_running(state);
	*idmap_slot(&state->strays, runtime_addr) = 0;
	return loaded_part_at(state->running, runtime_addr);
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
	if (!running_list(state)->parts) {
		struct object_body body = { OBJECT_KERNEL, .operations = NULL };

		state->hidden = state->hidden ?: object_set_add(set, KERNEL_PATH, &body);
		return state->hidden;
	}

	const struct kernel_part *part = place(state, runtime_addr);
	if (!part)
		return object_set_unknown(set);

	struct object **object = &state->by_part[part - state->running->parts];
	*object = *object ?: live_part(set, part);
	*object_addr = runtime_addr - part->base;
	return *object;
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
	struct build_id running_id = running_build_id(module);
	bool is_running = build_id_matches(&running_id, id);
	int cached_fd = is_proper ? open_cached_list(&set->places, id) : -1;
	struct object_body body = { OBJECT_KERNEL, .build_id = *id };

	if (is_running && is_proper && cached_fd < 0)
		object_set_expect_kernel(set);
	if (is_running || cached_fd >= 0)
		body = body_of(state_of(set), &(struct kernel_part){ module, 0 }, is_running,
			       cached_fd, id);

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
