/*
 * A B+ tree keyed by each mapping's end. Nodes are counted references: a copy shares the root, and
 * a change copies only the shared nodes on its path. Nodes split when full and go when empty, so
 * the height, and with it the recursion here, is logarithmic in the number of insertions.
 */
#include "process/address_space.h"

#include <string.h>

enum {
	FANOUT = 32
};

union entry {
	struct mapping mapping; /* in a leaf */
	struct node *child;
};

struct node {
	uint32_t references;
	uint16_t count;
	bool is_leaf;
	uint64_t ends[FANOUT]; /* the highest in each entry, kept apart for a compact search */
	union entry entries[FANOUT];
};

struct address_space {
	struct node *root;	      /* NULL if there are no mappings */
	const struct mapping *recent; /* neighbouring frames are mostly in one mapping */
};

static struct node *node_new(bool is_leaf)
{
	struct node *node = NEW(struct node);

	node->references = 1;
	node->is_leaf = is_leaf;
	return node;
}

static void node_release(struct node *node)
{
	if (!node || --node->references)
		return;
	for (size_t i = 0; !node->is_leaf && i < node->count; i++)
		node_release(node->entries[i].child);
	free(node);
}

/* Makes the node that `link` points to safe to change. */
static struct node *node_unshare(struct node **link)
{
	struct node *node = *link;

	if (node->references == 1)
		return node;
	node->references--;
	node = *link = memory_copy(node, sizeof(*node));
	node->references = 1;
	for (size_t i = 0; !node->is_leaf && i < node->count; i++)
		node->entries[i].child->references++;
	return node;
}

static uint64_t node_end(const struct node *node)
{
	return node->ends[node->count - 1];
}

/* The first entry that ends after `addr`, or the count. It has no branch to mispredict. */
static size_t node_search(const struct node *node, uint64_t addr)
{
	size_t low = 0;

	for (size_t left = node->count; left > 1; left -= left / 2)
		low += node->ends[low + left / 2 - 1] <= addr ? left / 2 : 0;
	return low + (node->count && node->ends[low] <= addr);
}

static void move_entries(struct node *to, size_t to_index, const struct node *from, size_t index)
{
	size_t count = from->count - index;

	memmove(to->ends + to_index, from->ends + index, count * sizeof(*to->ends));
	memmove(to->entries + to_index, from->entries + index, count * sizeof(*to->entries));
	to->count = to_index + count;
}

static void node_add(struct node *node, size_t index, uint64_t end, union entry entry)
{
	move_entries(node, index + 1, node, index);
	node->ends[index] = end;
	node->entries[index] = entry;
}

static void node_add_child(struct node *node, size_t index, struct node *child)
{
	node_add(node, index, node_end(child), (union entry){ .child = child });
}

/* Moves the upper half of a full child into a new one. */
static void node_split_child(struct node *node, size_t index)
{
	struct node *lower = node->entries[index].child;
	struct node *upper = node_new(lower->is_leaf);

	move_entries(upper, 0, lower, FANOUT / 2);
	lower->count = FANOUT / 2;
	node->ends[index] = node_end(lower);
	node_add_child(node, index + 1, upper);
}

/* The mapping overlaps no other. The node has room for one more entry, but may be left full. */
static void node_put(struct node *node, const struct mapping *mapping)
{
	size_t index = node_search(node, mapping->start);

	if (node->is_leaf) {
		node_add(node, index, mapping->end, (union entry){ .mapping = *mapping });
		return;
	}
	index = MIN(index, node->count - 1U);

	struct node *child = node_unshare(&node->entries[index].child);

	node_put(child, mapping);
	node->ends[index] = node_end(child);
	if (child->count == FANOUT)
		node_split_child(node, index);
}

/* Removes the mapping that holds `addr`, which must exist. */
static void node_remove(struct node *node, uint64_t addr)
{
	size_t index = node_search(node, addr);

	if (!node->is_leaf) {
		struct node *child = node_unshare(&node->entries[index].child);

		node_remove(child, addr);
		if (child->count) {
			node->ends[index] = node_end(child);
			return;
		}
		node_release(child);
	}
	move_entries(node, index, node, index + 1);
}

static void put(struct address_space *space, const struct mapping *mapping)
{
	if (!space->root)
		space->root = node_new(true);

	struct node *root = node_unshare(&space->root);

	node_put(root, mapping);
	if (root->count == FANOUT) {
		space->root = node_new(false);
		node_add_child(space->root, 0, root);
		node_split_child(space->root, 0);
	}
}

/* Replaces `old` with what is left of it on either side of `hole`. */
static void cut(struct address_space *space, struct mapping old, const struct mapping *hole)
{
	struct mapping below = old, above = old;

	node_remove(node_unshare(&space->root), old.start);
	if (!space->root->count)
		node_release(TAKE(space->root));

	below.end = hole->start;
	if (below.start < below.end)
		put(space, &below);
	above.start = hole->end;
	above.file_offset += above.start - old.start;
	if (above.start < above.end)
		put(space, &above);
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
	if (space)
		node_release(space->root);
	free(space);
}

void address_space_insert(struct address_space *space, const struct mapping *mapping)
{
	const struct mapping added = *mapping; /* the argument may be one that is about to move */
	const struct mapping *old;

	if (added.start >= added.end)
		return;
	space->recent = NULL;
	while ((old = address_space_first_ending_after(space, added.start)) &&
	       old->start < added.end)
		cut(space, *old, &added);
	put(space, &added);
}

const struct mapping *address_space_first_ending_after(struct address_space *space,
						       uint64_t runtime_addr)
{
	const struct node *node = space->root;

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
