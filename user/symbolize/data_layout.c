#include "symbolize/data_layout.h"

#include <xxhash.h>

#include "profile/schema.h"

enum {
	MAX_NESTING = 16,
	MAX_MEMBERS = 4096, /* past this many rows, no more nested members are listed */
};

struct member_level {
	const struct type *type;
	uint64_t bit_offset;
	size_t next; /* member */
};

static struct data_member member_row(struct profile *profile, struct type_table *table,
				     const struct type_member *member)
{
	AUTO_FREE char *type_name = type_name_of(table, member->type);

	return (struct data_member){
		.bit_offset = member->bit_offset,
		.bit_size = member->bit_size ?: 8 * type_get(table, member->type)->size,
		.name = profile_add_string(profile, member->is_base ? "(base)" : member->name),
		.type_name = profile_add_string(profile, type_name),
	};
}

static void add_members(struct profile *profile, struct type_table *table, const struct type *type)
{
	struct member_level levels[MAX_NESTING] = { { .type = type } };
	size_t first = arrlenu(profile->data_members);

	for (size_t depth = 1; depth;) {
		struct member_level *level = &levels[depth - 1];

		if (level->next == arrlenu(level->type->members)) {
			depth--;
			continue;
		}

		const struct type_member *member = &level->type->members[level->next++];
		const struct type *inner = type_get(table, member->type);
		struct data_member row = member_row(profile, table, member);

		/* An empty base takes no room, whatever size it has by itself. */
		if (member->is_base && inner->size == 1 && level->type->size > 1)
			continue;
		row.bit_offset += level->bit_offset;
		row.depth = depth - 1;
		arrput(profile->data_members, row);
		if (depth < MAX_NESTING && arrlenu(profile->data_members) - first < MAX_MEMBERS)
			levels[depth++] = (struct member_level){ inner, row.bit_offset, 0 };
	}
}

static uint32_t hash_members(const struct type *type)
{
	uint64_t hash = 0;

	array_for_each(member, type->members) {
		const char *name = member->name ?: "";

		hash = XXH3_64bits_withSeed(name, strlen(name), hash + member->bit_offset);
	}
	return hash;
}

uint32_t data_layout_add(struct profile *profile, struct type_table *table, uint32_t type)
{
	AUTO_DESCRIPTION struct description description = type_describe(table, type);
	const struct type *layout = type_get(table, type);
	size_t known = arrlenu(profile->data_types);
	struct data_type row = {
		.size = layout->size,
		.name = profile_add_string(profile, description.name),
		.member_hash = hash_members(layout),
		.first_member = arrlenu(profile->data_members),
	};

	row.declared_at = profile_add_string(profile, description.declared_at);
	uint32_t id = schema_add_row(profile, TABLE_DATA_TYPES, &row);
	if (id >= known) {
		add_members(profile, table, layout);
		profile->data_types[id].member_count =
			arrlenu(profile->data_members) - row.first_member;
	}
	return id;
}
