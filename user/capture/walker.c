#include "capture/walker.h"

#include "base/array.h"
#include "binary/unwind/unwind_table.h"

typedef const struct stack_copy stack_memory;
#include "bpf/unwind_step.h"

static bool stack_read(stack_memory *memory, __u64 addr, __u32 size, __u64 *word)
{
	const struct stack_copy *copy = memory;
	uint64_t offset = addr - copy->addr;

	if (offset >= copy->size || size > copy->size - offset)
		return false;
	if (size == sizeof(uint64_t)) {
		memcpy(word, copy->bytes + offset, sizeof(uint64_t));
	} else {
		*word = 0;
		memcpy(word, copy->bytes + offset, sizeof(uint32_t));
	}
	return true;
}

/* NULL if the code's file is missing, so that nothing at all is known of its frames. */
static const struct unwind_rule *rule_at(const struct mapping *mapping, uint64_t runtime_addr)
{
	static const struct unwind_rule no_rule = { .kind = UNWIND_NO_RULE };
	uint64_t addr = mapping_object_address(mapping, runtime_addr);
	const struct unwind_table *table = object_unwind_table(mapping->object, addr);

	if (table)
		return unwind_table_find(table, addr);
	return walker_lacks_file(mapping->object) ? NULL : &no_rule;
}

bool walker_lacks_file(const struct object *object)
{
	const struct object_info *info = object_info(object);

	return info->kind == OBJECT_FILE && info->is_missing;
}

enum stack_end walker_walk(struct address_space *space, const struct stack_copy *copy,
			   size_t max_depth, uint64_t **frames)
{
	struct unwind_cursor cursor = {
		.state = copy->state,
		.known_regs = copy->known_regs,
		.ip_is_return = copy->ip_is_return,
		.word_size = copy->is_32_bit ? sizeof(uint32_t) : sizeof(uint64_t),
	};

	while (arrlenu(*frames) < max_depth) {
		uint64_t addr = cursor_lookup_addr(&cursor);
		const struct mapping *mapping = address_space_find(space, addr);

		arrput(*frames, addr);
		if (!mapping)
			return STACK_BAD_FRAME;
		const struct unwind_rule *rule = rule_at(mapping, addr);
		if (!rule)
			return STACK_NO_RULE;

		enum stack_end end = unwind_step(&cursor, rule, copy);
		if (end != STEP_DONE)
			return end == STACK_UNREADABLE ? STACK_COPY_SHORT : end;
	}
	return STACK_TOO_DEEP;
}
