#include "analysis/code/block_graph.h"

static void add_edge(struct block_graph *graph, const struct blocks *blocks, uint32_t from,
		     uint32_t to, uint64_t count)
{
	if (from != NO_ID && to != NO_ID && blocks->items[from].code == blocks->items[to].code &&
	    blocks->items[from].object == blocks->items[to].object)
		arrput(graph->edges, ((struct block_edge){ from, to, count }));
}

static void add_static_edges(struct block_graph *graph, const struct blocks *blocks, uint32_t id)
{
	const struct block *block = &blocks->items[id];
	struct odds odds = flow_odds(blocks->flow, block->object, block->last);

	if (block->target)
		add_edge(graph, blocks, id, blocks_find(blocks, block->object, block->target),
			 odds.taken);
	if (block->falls_through && id + 1 < arrlenu(blocks->items) &&
	    block[1].start == block->limit)
		add_edge(graph, blocks, id, id + 1,
			 block->code && !block->target
				 ? odds.reached
				 : odds.reached - MIN(odds.taken, odds.reached));
}

static void add_recorded_edge(struct block_graph *graph, const struct blocks *blocks,
			      const struct branch *branch, const struct branch_counts *counts)
{
	uint32_t from = blocks->of_location[branch->from], to = blocks->of_location[branch->to];
	bool is_jump = counts->type ? branch_type_is_jump(counts->type) : counts->repeats;

	if (is_jump && from != NO_ID && !blocks->items[from].target)
		add_edge(graph, blocks, from, to, counts->fair);
}

static int compare_edges(const void *left, const void *right)
{
	const struct block_edge *a = left, *b = right;

	return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to) ?: COMPARE(a->count, b->count);
}

struct block_graph *block_graph_new(const struct blocks *blocks)
{
	const struct profile *profile = blocks->flow->selection->profile;
	size_t count = arrlenu(blocks->items);
	struct block_graph *graph = NEW(struct block_graph);

	for (uint32_t id = 0; id < count; id++)
		add_static_edges(graph, blocks, id);
	array_for_each(id, blocks->flow->by_site)
		add_recorded_edge(graph, blocks, &profile->branches[*id],
				  &blocks->flow->branches[*id]);
	array_sort(graph->edges, compare_edges);

	graph->first_edge = xcalloc(count + 1, sizeof(*graph->first_edge));
	array_for_each(edge, graph->edges)
		graph->first_edge[edge->from + 1]++;
	for (size_t id = 0; id < count; id++)
		graph->first_edge[id + 1] += graph->first_edge[id];
	return graph;
}

void block_graph_free(struct block_graph *graph)
{
	if (!graph)
		return;
	arrfree(graph->edges);
	free(graph->first_edge);
	free(graph);
}
