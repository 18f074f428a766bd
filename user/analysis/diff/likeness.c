#include "analysis/diff/likeness.h"

#include "base/idmap.h"

enum {
	MAX_HOLDERS = 16,
	MAX_FOUND = 12,
};

struct holder {
	uint32_t item;
	uint32_t previous; /* holders: of the same token, or none */
	uint32_t rank;	   /* from 1 */
};

struct likeness_index {
	struct idmap last_holder;
	struct holder *holders;
};

struct vote {
	uint32_t item;
	float weight;
};

void tokens_settle(uint64_t *tokens)
{
	size_t kept = 0;

	array_sort(tokens, compare_uint64);
	array_for_each(token, tokens)
		if (!kept || *token != tokens[kept - 1])
			tokens[kept++] = *token;
	if (tokens)
		arrdeln(tokens, kept, arrlenu(tokens) - kept);
}

size_t tokens_shared(const uint64_t *a, const uint64_t *b)
{
	size_t shared = 0;

	for (size_t i = 0, j = 0; i < arrlenu(a) && j < arrlenu(b);) {
		int order = COMPARE(a[i], b[j]);

		shared += order == 0;
		i += order <= 0;
		j += order >= 0;
	}
	return shared;
}

double tokens_likeness(const uint64_t *a, const uint64_t *b)
{
	size_t shared = tokens_shared(a, b);

	return shared ? 2.0 * (double)shared / (double)(arrlenu(a) + arrlenu(b)) : 0;
}

struct likeness_index *likeness_index_new(void)
{
	return NEW(struct likeness_index);
}

void likeness_index_free(struct likeness_index *index)
{
	if (!index)
		return;
	idmap_clear(&index->last_holder);
	arrfree(index->holders);
	free(index);
}

void likeness_index_add(struct likeness_index *index, uint32_t item, const uint64_t *tokens)
{
	array_for_each(token, tokens) {
		uint32_t *last = idmap_slot(&index->last_holder, *token);
		struct holder holder = { item, *last,
					 *last == NO_ID ? 1 : index->holders[*last].rank + 1 };

		if (holder.rank > MAX_HOLDERS)
			continue;
		*last = arrlenu(index->holders);
		arrput(index->holders, holder);
	}
}

static int by_weight(const void *left, const void *right)
{
	const struct vote *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->item, b->item);
}

uint32_t *likeness_index_find(const struct likeness_index *index, const uint64_t *tokens)
{
	AUTO_ARRAY struct vote *votes = NULL;
	AUTO_IDMAP struct idmap vote_of_item = { 0 };
	uint32_t *found = NULL;

	array_for_each(token, tokens) {
		uint32_t last = idmap_get(&index->last_holder, *token);

		for (uint32_t at = last; at != NO_ID; at = index->holders[at].previous) {
			uint32_t *vote = idmap_slot(&vote_of_item, index->holders[at].item);

			if (!votes || *vote == NO_ID) {
				*vote = arrlenu(votes);
				arrput(votes, ((struct vote){ index->holders[at].item, 0 }));
			}
			votes[*vote].weight += 1.0F / (float)index->holders[last].rank;
		}
	}
	array_sort(votes, by_weight);
	for (size_t i = 0; i < MIN(arrlenu(votes), MAX_FOUND); i++)
		arrput(found, votes[i].item);
	return found;
}

static int by_score(const void *left, const void *right)
{
	const struct resemblance *a = left, *b = right;

	return COMPARE(b->score, a->score) ?: COMPARE(a->items[0], b->items[0]) ?: COMPARE(a->items[1], b->items[1]);
}

void resemblances_sort(struct resemblance *list)
{
	array_sort(list, by_score);
}
