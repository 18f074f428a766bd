#include "analysis/path_trie.h"

enum {
	GROWTH_BYTES = 256
};

static void flip_bits(struct path_trie *trie, uint32_t node, uint64_t bits)
{
	uint64_t position = (uint64_t)node * trie->node_bits, word;

	memcpy(&word, &trie->nodes[position / 8], sizeof(word));
	word ^= bits << position % 8;
	memcpy(&trie->nodes[position / 8], &word, sizeof(word));
}

static uint32_t append(struct path_trie *trie, uint32_t label, bool is_inlined)
{
	if ((uint64_t)trie->count * trie->node_bits / 8 + sizeof(uint64_t) > arrlenu(trie->nodes))
		memset(arraddnptr(trie->nodes, GROWTH_BYTES), 0, GROWTH_BYTES);
	flip_bits(trie, trie->count,
		  (uint64_t)label << PATH_MARK_BITS | (is_inlined ? PATH_INLINED : 0));
	return trie->count++;
}

struct path_trie path_trie_of(uint32_t label_count)
{
	struct path_trie trie = { .node_bits = PATH_MARK_BITS };

	while (UINT64_C(1) << (trie.node_bits - PATH_MARK_BITS) < label_count)
		trie.node_bits++;
	append(&trie, 0, false);
	return trie;
}

void path_trie_seal(struct path_trie *trie)
{
	idmap_clear(&trie->offshoot_by_call);
}

void path_trie_clear(struct path_trie *trie)
{
	path_trie_seal(trie);
	arrfree(trie->nodes);
	arrfree(trie->offshoot_parents);
	ranked_set_clear(&trie->offshoots);
}

uint32_t path_trie_child(struct path_trie *trie, uint32_t parent, uint32_t label, bool is_inlined)
{
	uint32_t child = parent + 1;

	if (child == trie->count)
		return append(trie, label, is_inlined);
	if (path_trie_label(trie, child) != label || ranked_set_has(&trie->offshoots, child)) {
		uint32_t *offshoot = idmap_slot(&trie->offshoot_by_call, idmap_pair(parent, label));

		if (*offshoot == NO_ID) {
			*offshoot = append(trie, label, is_inlined);
			ranked_set_add(&trie->offshoots, *offshoot);
			ranked_set_update(&trie->offshoots);
			arrput(trie->offshoot_parents, parent);
		}
		child = *offshoot;
	}
	if (!is_inlined && path_trie_has_mark(trie, child, PATH_INLINED))
		flip_bits(trie, child, PATH_INLINED);
	return child;
}

void path_trie_mark_recursive(struct path_trie *trie, uint32_t node)
{
	if (!path_trie_has_mark(trie, node, PATH_RECURSIVE))
		flip_bits(trie, node, PATH_RECURSIVE);
}
