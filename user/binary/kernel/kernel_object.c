#include "binary/kernel/kernel_object.h"

#include <string.h>

#include "base/array.h"
#include "binary/arch.h"
#include "binary/demangle.h"
#include "binary/kernel/kernel_arch.h"
#include "binary/kernel/kernel_module.h"

#define MAX_LIST_BYTES (256 << 20)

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
	return object->cached ?: kernel_state_list(object->state);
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

void kernel_object_learn(struct kernel_object *object, const struct kernel_function *function)
{
	if (function->start < object->base || symbol_table_find(&object->asked, function->start))
		return;

	const char *name =
		intern_get(object->copies, intern_string(object->copies, function->name));
	symbol_table_insert(&object->asked,
			    (struct raw_symbol){ function->start, name, .size = function->size });
}

static const struct raw_symbol *asked_function(struct kernel_object *object, uint64_t addr)
{
	uint64_t runtime_addr = object->base + addr;
	struct kernel_function function;

	if (!symbol_table_find(&object->asked, runtime_addr) &&
	    kernel_text_function_at(object->state->text, runtime_addr, &function) &&
	    strcmp(function.part, object->part_name) == 0)
		kernel_object_learn(object, &function);
	return symbol_table_find(&object->asked, runtime_addr);
}

static const struct raw_symbol *function_at(struct kernel_object *object, uint64_t addr)
{
	struct kernel_proper *proper = object->is_running ? object->state->proper : NULL;

	if (proper && !object->part_name) {
		object->base = proper->start;
		return kernel_proper_function_at(proper, object->base + addr);
	}
	if (proper && !object->base && object->part_name[0] == '[')
		object->base = kernel_module_base(object->part_name);
	return proper && object->base ? asked_function(object, addr)
				      : listed_function(object, addr);
}

static bool look_up(struct kernel_object *object, uint64_t addr, struct symbol *out)
{
	const struct raw_symbol *raw = function_at(object, addr);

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

static const uint8_t *find_bytes(void *self, uint64_t addr, size_t *size)
{
	struct kernel_object *object = self;
	struct symbol function;

	if (!object->is_running || !find_symbol(object, addr, &function))
		return NULL;

	uint32_t *id = idmap_slot(&object->code_by_start, function.start);
	if (*id == NO_ID) {
		uint64_t kernel_base = kernel_state_base(object->state);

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
	symbol_table_clear(&object->asked);
	intern_free(object->copies);
	idmap_clear(&object->code_by_start);
	arrfree(object->answers);
	idmap_clear(&object->answer_by_addr);
	free(object);
}

struct object_body kernel_object_body(struct kernel_state *state, const struct kernel_part *part,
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
