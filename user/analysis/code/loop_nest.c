#include "analysis/code/loop_nest.h"

#include <math.h>

#include "analysis/code/block_graph.h"

enum {
	/* Each level costs a pass over the graph. Only a tangle of jumps goes deeper. */
	MAX_LOOP_DEPTH = 12,
};

struct nest_node {
	uint32_t order, low; /* as in Tarjan's algorithm; an order of 0 means not yet visited */
	uint32_t next_edge;
	uint32_t component; /* NO_ID until the node is given one */
	uint64_t entries; /* 0 if no edge leads here from outside the component; else 1 + passes */
};

/* One pass, which splits each loop of the level before into its strongly connected components. */
struct nest_level {
	const struct blocks *blocks;
	const struct block_graph *graph;
	struct loop_nest *nest;
	const bool *is_reached; /* for each block, whether any edge leads to it */
	struct nest_node *nodes;
	uint32_t visited;
	uint32_t *path, *open; /* growable arrays, used as stacks of blocks */
	uint32_t *members;     /* growable array of blocks by component, successors first */
	uint32_t *starts;      /* growable array: where each component starts among them */
};

#define for_each_edge(edge, graph, block)                                                          \
	for (const struct block_edge *edge = (graph)->edges + (graph)->first_edge[block];          \
	     edge < (graph)->edges + (graph)->first_edge[(block) + 1]; edge++)

/* Whether an edge stays within one trip of the loop that is being split. */
static bool is_inner_edge(const struct loop_nest *nest, const struct block_edge *edge)
{
	uint32_t loop = nest->of_block[edge->from];

	return nest->of_block[edge->to] == loop &&
	       (loop == NO_ID || nest->loops[loop].header != edge->to);
}

static void enter_node(struct nest_level *level, uint32_t block)
{
	level->visited++;
	level->nodes[block] = (struct nest_node){ .order = level->visited,
						  .low = level->visited,
						  .next_edge = level->graph->first_edge[block],
						  .component = NO_ID };
	arrput(level->path, block);
	arrput(level->open, block);
}

static void leave_node(struct nest_level *level)
{
	uint32_t block = arrpop(level->path), member;
	const struct nest_node *node = &level->nodes[block];

	if (arrlenu(level->path)) {
		struct nest_node *parent = &level->nodes[arrlast(level->path)];

		parent->low = MIN(parent->low, node->low);
	}
	if (node->low != node->order)
		return;
	arrput(level->starts, arrlenu(level->members));
	do {
		member = arrpop(level->open);
		level->nodes[member].component = arrlenu(level->starts) - 1;
		arrput(level->members, member);
	} while (member != block);
}

static void find_components_from(struct nest_level *level, uint32_t root)
{
	enter_node(level, root);
	while (arrlenu(level->path)) {
		uint32_t block = arrlast(level->path);
		struct nest_node *node = &level->nodes[block];

		if (node->next_edge == level->graph->first_edge[block + 1]) {
			leave_node(level);
			continue;
		}

		const struct block_edge *edge = &level->graph->edges[node->next_edge++];
		if (!is_inner_edge(level->nest, edge))
			continue;
		if (!level->nodes[edge->to].order)
			enter_node(level, edge->to);
		else if (level->nodes[edge->to].component == NO_ID)
			node->low = MIN(node->low, level->nodes[edge->to].order);
	}
}

/* Padding between blocks falls into the next one, but is no way in. */
static void count_entries(struct nest_level *level)
{
	const struct block *items = level->blocks->items;

	array_for_each(edge, level->graph->edges) {
		const struct nest_node *from = &level->nodes[edge->from];
		struct nest_node *to = &level->nodes[edge->to];

		if (to->order && (!from->order || from->component != to->component) &&
		    (edge->count || level->is_reached[edge->from] ||
		     block_is_entry(&items[edge->from])))
			to->entries = (to->entries ?: 1) + edge->count;
	}
}

/* Shares what flows into a component among its ways out, by how often each was seen. */
static void pass_on(const struct nest_level *level, uint32_t component)
{
	const uint32_t *first = &level->members[level->starts[component]];
	const uint32_t *end = level->members + level->starts[component + 1];
	double *frequency = level->nest->frequency, inflow = 0;
	uint64_t seen = 0, ways = 0;

	for (const uint32_t *block = first; block < end; block++) {
		inflow += frequency[*block];
		for_each_edge(edge, level->graph, *block)
		{
			bool is_out = !is_inner_edge(level->nest, edge) ||
				      level->nodes[edge->to].component != component;

			seen += is_out ? edge->count : 0;
			ways += is_out;
		}
	}
	if (inflow == 0)
		return;
	for (const uint32_t *block = first; block < end; block++)
		for_each_edge(edge, level->graph, *block)
		{
			double share = ways == 1 ? 1 : seen ? (double)edge->count / seen : NAN;

			if (share != 0 && is_inner_edge(level->nest, edge) &&
			    level->nodes[edge->to].component != component)
				frequency[edge->to] += inflow * share;
		}
}

static bool is_cycle(const struct nest_level *level, uint32_t component)
{
	uint32_t block = level->members[level->starts[component]];

	for_each_edge(edge, level->graph,
		      block) if (is_inner_edge(level->nest, edge) &&
				 level->nodes[edge->to].component == component) return true;
	return false;
}

static bool is_better_header(const struct nest_level *level, uint32_t a, uint32_t b)
{
	const struct block *items = level->blocks->items;

	return (COMPARE(block_is_entry(&items[a]), block_is_entry(&items[b])) ?:
		COMPARE(level->nodes[a].entries, level->nodes[b].entries) ?: COMPARE(b, a)) > 0;
}

static void add_loop(struct nest_level *level, uint32_t component, uint32_t depth)
{
	const uint32_t *first = &level->members[level->starts[component]];
	const uint32_t *end = level->members + level->starts[component + 1];
	struct loop_nest *nest = level->nest;
	uint32_t header = *first, ways_in = 0;

	for (const uint32_t *block = first; block < end; block++) {
		if (is_better_header(level, *block, header))
			header = *block;
		ways_in += level->nodes[*block].entries > 1;
	}
	arrput(nest->loops, ((struct loop){ header, nest->of_block[header], depth }));

	/* Trips say nothing of a block that is also reached from the side, or by unknown ways. */
	bool is_regular =
		ways_in <= 1 && level->blocks->items[header].code && depth + 1 < MAX_LOOP_DEPTH;
	for (const uint32_t *block = first; block < end; block++) {
		nest->of_block[*block] = arrlenu(nest->loops) - 1;
		nest->frequency[*block] = *block == header ? 1 : is_regular ? 0 : NAN;
	}
}

/* Takes a level that has visited nothing, and leaves its nodes so. Returns if it found a loop. */
static bool split_level(struct nest_level level, uint32_t depth)
{
	const struct blocks *blocks = level.blocks;
	struct loop_nest *nest = level.nest;
	size_t known_loops = arrlenu(nest->loops);

	for (uint32_t block = 0; block < arrlenu(blocks->items); block++) {
		uint32_t loop = nest->of_block[block];

		if (!level.nodes[block].order &&
		    depth == (loop == NO_ID ? 0 : nest->loops[loop].depth + 1))
			find_components_from(&level, block);
	}

	uint32_t count = arrlenu(level.starts);
	arrput(level.starts, arrlenu(level.members));
	count_entries(&level);
	for (uint32_t component = count; component--;)
		pass_on(&level, component);
	for (uint32_t component = count; component--;)
		if (is_cycle(&level, component))
			add_loop(&level, component, depth);
	array_for_each(block, level.members)
		level.nodes[*block] = (struct nest_node){ 0 };
	arrfree(level.path);
	arrfree(level.open);
	arrfree(level.members);
	arrfree(level.starts);
	return arrlenu(nest->loops) > known_loops;
}

static void split_levels(const struct blocks *blocks, struct loop_nest *nest)
{
	AUTO(block_graph) *graph = block_graph_new(blocks);
	AUTO_FREE bool *is_reached = xcalloc(arrlenu(blocks->items), sizeof(*is_reached));
	AUTO_FREE struct nest_node *nodes = xcalloc(arrlenu(blocks->items), sizeof(*nodes));
	struct nest_level fresh = { .blocks = blocks,
				    .graph = graph,
				    .nest = nest,
				    .is_reached = is_reached,
				    .nodes = nodes };

	array_for_each(edge, graph->edges)
		is_reached[edge->to] = true;
	for (uint32_t depth = 0; depth < MAX_LOOP_DEPTH && graph->edges; depth++)
		if (!split_level(fresh, depth))
			break;
}

struct loop_nest *loop_nest_new(const struct blocks *blocks)
{
	struct loop_nest *nest = NEW(struct loop_nest);
	size_t count = arrlenu(blocks->items);

	nest->of_block = xcalloc(count, sizeof(*nest->of_block));
	nest->frequency = xcalloc(count, sizeof(*nest->frequency));
	for (size_t id = 0; id < count; id++) {
		const struct block *block = &blocks->items[id];

		nest->of_block[id] = NO_ID;
		nest->frequency[id] = block->code ? (double)block_is_entry(block) : NAN;
	}
	split_levels(blocks, nest);

	/* No way in was seen, which says nothing of how rare it is. */
	for (size_t id = 0; id < count; id++)
		if (nest->frequency[id] == 0 || !blocks->items[id].code)
			nest->frequency[id] = NAN;
	return nest;
}

void loop_nest_free(struct loop_nest *nest)
{
	if (!nest)
		return;
	arrfree(nest->loops);
	free(nest->of_block);
	free(nest->frequency);
	free(nest);
}

bool loop_holds(const struct loop_nest *nest, uint32_t loop, uint32_t block)
{
	uint32_t around = nest->of_block[block];

	while (around != NO_ID && around > loop)
		around = nest->loops[around].parent;
	return around == loop;
}
