/*
 * A B+ tree keyed by each mapping's end. Nodes are counted references: a copy shares the root, and
 * a change copies only the shared nodes on its path. Nodes split when full and go when empty, so
 * the height is logarithmic in the number of insertions. Each entry of a leaf is one owner of its
 * object, however many address spaces share the leaf, so a fork need not visit the mappings.
 */
#include "process/address_space.h"

#include <string.h>

enum {
	FANOUT = 32,
	CACHE_LINE_BYTES = 64,
	MAX_GROWTH = 2,	 /* an insertion may also split a mapping in two */
	MAX_HEIGHT = 20, /* would take more than 2^64 insertions */
};

union tree_entry {
	struct mapping mapping; /* in a leaf */
	struct mapping_node *child;
};

struct mapping_node {
	uint32_t references;
	uint16_t count;
	bool is_leaf;
	uint64_t ends[FANOUT]; /* the highest in each entry, kept apart for a compact search */
	union tree_entry entries[FANOUT];
};

struct address_space {
	struct mapping_node *root;    /* NULL if there are no mappings */
	const struct mapping *recent; /* neighbouring frames are mostly in one mapping */
};

/* The inner nodes on the way to a leaf, and which entry was taken in each. */
struct node_path {
	size_t length;
	struct {
		struct mapping_node *node;
		size_t index;
	} steps[MAX_HEIGHT];
};

static struct mapping_node *node_new(bool is_leaf)
{
	struct mapping_node *node = NEW(struct mapping_node);

	node->references = 1;
	node->is_leaf = is_leaf;
	return node;
}

static void node_release(struct mapping_node *root)
{
	struct mapping_node *pending[MAX_HEIGHT * FANOUT];
	size_t count = 0;

	for (pending[count++] = root; count;) {
		struct mapping_node *node = pending[--count];

		if (--node->references)
			continue;
		for (size_t i = 0; i < node->count; i++) {
			if (node->is_leaf)
				object_release(node->entries[i].mapping.object);
			else
				pending[count++] = node->entries[i].child;
		}
		free(node);
	}
}

/* Makes the node that `link` points to safe to change. */
static struct mapping_node *node_unshare(struct mapping_node **link)
{
	struct mapping_node *node = *link;

	if (node->references == 1)
		return node;
	node->references--;
	node = *link = memory_copy(node, sizeof(*node));
	node->references = 1;
	for (size_t i = 0; i < node->count; i++) {
		if (node->is_leaf)
			object_hold(node->entries[i].mapping.object);
		else
			node->entries[i].child->references++;
	}
	return node;
}

/* A search and a splice would else wait for one cache line after another. */
static void node_prefetch(const struct mapping_node *node)
{
	for (size_t at = 0; at < sizeof(*node); at += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)node + at, true);
}

static uint64_t node_end(const struct mapping_node *node)
{
	return node->ends[node->count - 1];
}

/* The first entry that ends after `addr`, or the count. It has no branch to mispredict. */
static size_t node_search(const struct mapping_node *node, uint64_t addr)
{
	size_t low = 0;

	for (size_t left = node->count; left > 1; left -= left / 2)
		low += node->ends[low + left / 2 - 1] <= addr ? left / 2 : 0;
	return low + (node->count && node->ends[low] <= addr);
}

static void move_entries(struct mapping_node *to, size_t to_index, const struct mapping_node *from,
			 size_t index)
{
	size_t count = from->count - index;

	if (to == from && to_index == index)
		return;
	memmove(to->ends + to_index, from->ends + index, count * sizeof(*to->ends));
	memmove(to->entries + to_index, from->entries + index, count * sizeof(*to->entries));
	to->count = to_index + count;
}

static void node_add_child(struct mapping_node *node, size_t index, struct mapping_node *child)
{
	move_entries(node, index + 1, node, index);
	node->ends[index] = node_end(child);
	node->entries[index].child = child;
}

static bool node_is_full(const struct mapping_node *node)
{
	return node->count > FANOUT - MAX_GROWTH;
}

/* Moves the upper half of a full child into a new one. */
static void node_split_child(struct mapping_node *node, size_t index)
{
	struct mapping_node *lower = node->entries[index].child;
	struct mapping_node *upper = node_new(lower->is_leaf);

	move_entries(upper, 0, lower, FANOUT / 2);
	lower->count = FANOUT / 2;
	node->ends[index] = node_end(lower);
	node_add_child(node, index + 1, upper);
}

/* The leaf in which a mapping that starts at `addr` belongs, made safe to change. */
static struct mapping_node *descend(struct address_space *space, uint64_t addr,
				    struct node_path *path)
{
	struct mapping_node *node = node_unshare(&space->root);

	for (path->length = 0; !node->is_leaf; path->length++) {
		size_t index = node_search(node, addr);

		index -= index == node->count;
		path->steps[path->length].node = node;
		path->steps[path->length].index = index;
		node_prefetch(node->entries[index].child);
		node = node_unshare(&node->entries[index].child);
	}
	return node;
}

/* Brings the nodes above a changed leaf up to date. */
static void ascend(struct address_space *space, const struct node_path *path)
{
	for (size_t level = path->length; level-- > 0;) {
		struct mapping_node *node = path->steps[level].node;
		size_t index = path->steps[level].index;
		struct mapping_node *child = node->entries[index].child;

		if (!child->count) {
			free(child);
			move_entries(node, index, node, index + 1);
		} else if (node_is_full(child)) {
			node_split_child(node, index);
		} else {
			node->ends[index] = node_end(child);
		}
	}
	if (node_is_full(space->root)) {
		struct mapping_node *old_root = space->root;

		space->root = node_new(false);
		node_add_child(space->root, 0, old_root);
		node_split_child(space->root, 0);
	}
}

/* Cuts the range of `added` out of a leaf, and puts `added` there if `should_put`. */
static void leaf_splice(struct mapping_node *leaf, const struct mapping *added, bool should_put)
{
	struct mapping pieces[1 + MAX_GROWTH];
	size_t first = node_search(leaf, added->start), last = first, count = 0;

	while (last < leaf->count && leaf->entries[last].mapping.start < added->end)
		last++;
	if (first < last && leaf->entries[first].mapping.start < added->start) {
		pieces[count] = leaf->entries[first].mapping;
		pieces[count++].end = added->start;
	}
	if (should_put)
		pieces[count++] = *added;
	if (first < last && leaf->ends[last - 1] > added->end) {
		pieces[count] = leaf->entries[last - 1].mapping;
		pieces[count].file_offset += added->end - pieces[count].start;
		pieces[count++].start = added->end;
	}
	for (size_t i = 0; i < count; i++)
		object_hold(pieces[i].object);
	for (size_t i = first; i < last; i++)
		object_release(leaf->entries[i].mapping.object);
	move_entries(leaf, first + count, leaf, last);
	for (size_t i = 0; i < count; i++) {
		leaf->ends[first + i] = pieces[i].end;
		leaf->entries[first + i].mapping = pieces[i];
	}
}

struct address_space *address_space_new(void)
{
	return NEW(struct address_space);
}

struct address_space *address_space_copy(struct address_space *space)
{
	if (space->root)
		space->root->references++;
	return memory_copy(space, sizeof(*space));
}

void address_space_free(struct address_space *space)
{
	if (space && space->root)
		node_release(space->root);
	free(space);
}

void address_space_insert(struct address_space *space, const struct mapping *mapping)
{
	const struct mapping added = *mapping; /* the argument may be one that is about to move */
	struct node_path path;

	if (added.start >= added.end)
		return;
	space->recent = NULL;
	if (!space->root)
		space->root = node_new(true);

	/* Each round clears one leaf's share of the range, and the last puts the mapping in. */
	for (bool is_last = false; !is_last;) {
		struct mapping_node *leaf = descend(space, added.start, &path);

		is_last = !path.length || node_end(leaf) >= MIN(added.end, node_end(space->root));
		leaf_splice(leaf, &added, is_last);
		ascend(space, &path);
	}
}

const struct mapping *address_space_first_ending_after(struct address_space *space,
						       uint64_t runtime_addr)
{
	const struct mapping_node *node = space->root;

	if (!node || node_end(node) <= runtime_addr)
		return NULL;
	while (!node->is_leaf)
		node = node->entries[node_search(node, runtime_addr)].child;
	return &node->entries[node_search(node, runtime_addr)].mapping;
}

const struct mapping *address_space_find(struct address_space *space, uint64_t runtime_addr)
{
	const struct mapping *found = space->recent;

	if (found && runtime_addr - found->start < found->end - found->start)
		return found;
	found = address_space_first_ending_after(space, runtime_addr);
	if (!found || runtime_addr < found->start)
		return NULL;
	space->recent = found;
	return found;
}
