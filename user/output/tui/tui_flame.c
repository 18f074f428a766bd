#include "output/tui/tui_flame.h"

#include <math.h>

struct flame_cell_box *flame_cells(const struct call_nodes *tree, uint32_t zoom, size_t width)
{
	const struct call_node *nodes = tree->nodes;
	double cells_per_period = (double)width / (double)MAX(nodes[zoom].total.period, 1);
	struct flame_cell_box *boxes = NULL;
	AUTO_ARRAY uint64_t *starts = NULL; /* for each box, the period to its left */

	for (uint32_t depth = 0; depth <= nodes[zoom].depth; depth++) {
		arrput(boxes, ((struct flame_cell_box){ 0, depth, 0, width }));
		arrput(starts, 0);
	}
	for (uint32_t node = zoom; node; node = nodes[node].parent)
		boxes[nodes[node].depth].node = node;

	/* Edges are rounded, not widths, so children never stick out from under their parent. */
	for (size_t i = nodes[zoom].depth; i < arrlenu(boxes); i++) {
		uint32_t parent = boxes[i].node;
		uint64_t start = starts[i];

		for (uint32_t node = parent + 1; node < nodes[parent].end; node = nodes[node].end) {
			uint64_t end = start + nodes[node].total.period;
			uint32_t left = lround((double)start * cells_per_period);
			uint32_t right = lround((double)end * cells_per_period);

			/* Siblings come heaviest first, and rounding must not favour a speck. */
			if (right == left || (double)(end - start) * cells_per_period < 0.5)
				break;
			arrput(boxes, ((struct flame_cell_box){ node, nodes[node].depth, left,
								right - left }));
			arrput(starts, start);
			start = end;
		}
	}
	return boxes;
}

size_t flame_cells_find(const struct flame_cell_box *boxes, const struct call_nodes *tree,
			uint32_t node)
{
	for (size_t i = arrlenu(boxes); i-- > 0;) {
		if (boxes[i].node <= node && node < tree->nodes[boxes[i].node].end)
			return i;
	}
	return 0;
}
