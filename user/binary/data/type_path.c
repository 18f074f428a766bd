#include "binary/data/type_path.h"

#include <string.h>

#include "base/array.h"

enum {
	MAX_PARTS = 128,
	MAX_ALTERNATIVES = 4,	 /* in a field's name */
	SHORT_ARRAY_BYTES = 512, /* the elements of longer ones would swamp a report */
	VECTOR_BYTES = 16,
};

/* A member or element that holds the place sought. */
struct path_part {
	const struct type *type;
	const struct type_member *member; /* NULL for the whole, and for an element */
	uint32_t id, parent;
	uint32_t stride;     /* 0 once an array has accounted for it */
	uint64_t offset;     /* of the place, within this part */
	uint64_t folded;     /* bytes of the elements that were skipped on the way here */
	bool leads_to_value; /* it is or holds a scalar or pointer at the place */
};

/* Parents come first. Unions and bases make it a tree. */
struct path_search {
	struct type_table *table;
	struct path_part parts[MAX_PARTS];
	uint32_t count;
	bool is_cut;
};

static void add_part(struct path_search *search, struct path_part part)
{
	part.type = type_get(search->table, part.id);
	if (search->count < MAX_PARTS)
		search->parts[search->count++] = part;
	else
		search->is_cut = true;
}

/* An access that starts in a bit-field's storage unit may reach any field from there on. */
static bool bit_field_is_at(const struct type_member *member, uint64_t unit_size, uint64_t offset)
{
	uint64_t first = member->bit_offset / 8;

	return unit_size && offset >= rounddown(first, unit_size) &&
	       offset < first + howmany(member->bit_offset % 8 + member->bit_size, 8);
}

static void enter_members(struct path_search *search, uint32_t index)
{
	const struct path_part *whole = &search->parts[index];
	const struct type_member *members = whole->type->members;
	bool is_union = whole->type->kind == TYPE_UNION, has_plain = false;

	array_for_each(member, members) {
		uint64_t start = member->bit_offset / 8;
		struct path_part part = { .member = member,
					  .id = member->type,
					  .parent = index,
					  .stride = whole->stride,
					  .folded = whole->folded };

		if (member->bit_size) {
			if ((is_union || !has_plain) &&
			    bit_field_is_at(member, type_get(search->table, part.id)->size,
					    whole->offset))
				add_part(search, part);
			continue;
		}
		if (whole->offset < start)
			continue;

		/* The last member may be, or end in, an array that runs on past the type. */
		bool is_last = is_union || member == &arrlast(members);
		const struct type_member *next = member + 1;
		if (!is_last && !member->is_base && next->bit_offset > member->bit_offset &&
		    whole->offset >= howmany(next->bit_offset, 8))
			continue;
		part.offset = whole->offset - start;
		if (is_last || part.offset < type_get(search->table, part.id)->size) {
			add_part(search, part);
			has_plain |= !member->is_base;
		}
	}
}

static void enter_element(struct path_search *search, uint32_t index)
{
	const struct path_part *array = &search->parts[index];
	uint64_t size = type_get(search->table, array->type->target)->size;
	bool runs_on = array->type->size <= size && array->member;

	if (!size || (array->offset >= array->type->size && !runs_on))
		return;

	uint64_t before = rounddown(array->offset, size);
	bool is_folded = array->stride || runs_on || array->type->size > SHORT_ARRAY_BYTES;
	add_part(search, (struct path_part){ .id = array->type->target,
					     .parent = index,
					     .stride = array->stride % size ? array->stride : 0,
					     .offset = array->offset - before,
					     .folded = array->folded + (is_folded ? before : 0) });
}

static bool is_value(const struct path_part *part)
{
	return (part->type->kind == TYPE_SCALAR || part->type->kind == TYPE_POINTER) &&
	       !part->stride && part->offset < part->type->size;
}

/* Returns whether there is a scalar or pointer at the place. */
static bool run_search(struct path_search *search, struct type_table *table, uint32_t type,
		       struct strided at)
{
	search->table = table;
	search->count = 0;
	search->is_cut = false;
	if (at.offset < 0)
		return false;
	add_part(search,
		 (struct path_part){ .id = type, .stride = at.stride, .offset = at.offset });
	for (uint32_t i = 0; i < search->count; i++) {
		if (type_has_members(search->parts[i].type))
			enter_members(search, i);
		else if (search->parts[i].type->kind == TYPE_ARRAY)
			enter_element(search, i);
	}
	for (uint32_t i = search->count; i--;) {
		struct path_part *part = &search->parts[i];

		part->leads_to_value |= is_value(part);
		search->parts[part->parent].leads_to_value |= part->leads_to_value;
	}
	return search->parts[0].leads_to_value;
}

static uint32_t only_leaf(const struct path_search *search, unsigned size)
{
	uint32_t leaf = VOID_TYPE;

	for (const struct path_part *part = search->parts; part < search->parts + search->count;
	     part++) {
		if (!is_value(part) || part->offset || part->type->size != size)
			continue;
		if (leaf && !type_is_same(search->table, leaf, part->id))
			return VOID_TYPE;
		leaf = part->id;
	}
	return search->is_cut ? VOID_TYPE : leaf;
}

bool type_find_in_object(struct type_table *table, uint32_t type, struct strided at, unsigned size,
			 struct type_spot *out)
{
	struct path_search search;

	if (!run_search(&search, table, type, at))
		return false;

	const struct path_part *root = search.parts;
	while (root->type->kind == TYPE_ARRAY)
		root++;

	/* Goes back to the start of the member; in a union, of the one that starts last. */
	uint64_t folded = UINT64_MAX;
	for (const struct path_part *part = root; part < search.parts + search.count; part++)
		if (is_value(part))
			folded = MIN(folded, part->folded - root->folded + part->offset);

	uint64_t offset = type_has_members(root->type) ? root->offset - folded : 0;
	*out = (struct type_spot){ root->id, offset, only_leaf(&search, size) };
	return offset <= UINT32_MAX;
}

/*
 * Past a struct's ends lies its neighbour in an array only if the pointer strides over them. It may
 * as well be the rest of a larger struct that the pointer was cast to.
 */
bool type_find_from_pointer(struct type_table *table, uint32_t type, struct strided at,
			    unsigned size, struct type_spot *out)
{
	const struct type *pointee = type_get(table, type);
	int64_t step = pointee->size;

	if (pointee->kind == TYPE_SCALAR || pointee->kind == TYPE_POINTER) {
		bool is_aligned = step && at.offset % step == 0;
		bool fits = size == step || size >= VECTOR_BYTES || !at.offset;

		return is_aligned && fits &&
		       type_find_in_object(table, type, (struct strided){ 0 }, size, out);
	}
	if (step && at.stride && at.stride % step == 0 && (at.offset < 0 || at.offset >= step) &&
	    type_find_in_object(table, type, at, size, out))
		return true;
	if (step && at.stride && at.stride % step == 0)
		at = (struct strided){ (at.offset % step + step) % step, 0 };
	return type_find_in_object(table, type, at, size, out);
}

bool type_holds(struct type_table *table, uint32_t outer, struct strided at, uint32_t inner)
{
	int64_t step = type_get(table, outer)->size;
	struct path_search search;

	if (step && at.stride && at.stride % step == 0 && at.offset < step)
		at = (struct strided){ (at.offset % step + step) % step, 0 };
	run_search(&search, table, outer, at);
	for (const struct path_part *part = search.parts; part < search.parts + search.count;
	     part++)
		if (!part->offset && !part->stride && type_is_same(table, part->id, inner))
			return true;
	return false;
}

static void append(char **text, const char *more)
{
	memcpy(arraddnptr(*text, strlen(more) + 1), more, strlen(more) + 1);
	arrpop(*text);
}

/* The named members that lead to a value, from a part down through any nameless ones. */
static size_t next_names(const struct path_search *search, uint32_t from, uint32_t names[MAX_PARTS])
{
	bool is_passed[MAX_PARTS] = { false };
	size_t count = 0;

	is_passed[from] = true;
	for (uint32_t i = from + 1; i < search->count; i++) {
		const struct path_part *part = &search->parts[i];

		if (!is_passed[part->parent] || !part->leads_to_value)
			continue;
		if (part->member && part->member->name)
			names[count++] = i;
		else
			is_passed[i] = true;
	}
	return count;
}

static const char *separator_after(const struct path_part *part)
{
	return part->type->kind == TYPE_ARRAY ? "[]." : ".";
}

/* Appends the names below a part for as long as there is no choice. Returns where that ended. */
static uint32_t append_path(const struct path_search *search, uint32_t at, char **text)
{
	uint32_t names[MAX_PARTS];

	for (; next_names(search, at, names) == 1; at = names[0]) {
		if (at)
			append(text, separator_after(&search->parts[at]));
		append(text, search->parts[names[0]].member->name);
	}
	return at;
}

char *type_field_name(struct type_table *table, uint32_t type, uint32_t offset)
{
	AUTO_ARRAY char *text = NULL;
	uint32_t names[MAX_PARTS];
	struct path_search search;

	if (!run_search(&search, table, type, (struct strided){ offset, 0 }))
		return NULL;

	uint32_t fork = append_path(&search, 0, &text);
	size_t count = next_names(&search, fork, names);
	if (count && fork) {
		append(&text, separator_after(&search.parts[fork]));
		append(&text, "{");
	}
	for (size_t i = 0; i < MIN(count, MAX_ALTERNATIVES); i++) {
		append(&text, i ? "|" : "");
		append(&text, search.parts[names[i]].member->name);
		append_path(&search, names[i], &text);
	}
	if (count > MAX_ALTERNATIVES)
		append(&text, "|...");
	if (count && fork)
		append(&text, "}");
	return text ? xstrdup(text) : NULL;
}
