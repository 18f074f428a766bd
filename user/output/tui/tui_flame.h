/* A flame graph in character cells, with its root at the top. */
#pragma once

#include "analysis/call_nodes.h"

struct flame_cell_box {
	uint32_t node, depth;
	uint32_t x, width;
};

/*
 * The boxes of the nodes that are wide enough to see when `zoom` fills the width, as its ancestors
 * then do too. A growable array to be freed, by depth and then from left to right.
 */
struct flame_cell_box *flame_cells(const struct call_nodes *tree, uint32_t zoom, size_t width);

/* The index of a node's box, or else of its nearest ancestor's. */
size_t flame_cells_find(const struct flame_cell_box *boxes, const struct call_nodes *tree,
			uint32_t node);
