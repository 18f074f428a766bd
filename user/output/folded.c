/*
 * Folded stacks. The text can be thousands of times larger than the tree, so lines are sorted and
 * merged as nodes of a tree of labels, and spelled out only as they are written.
 */
#include "output/output.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/call_tree.h"
#include "base/log.h"

/* Functions of one name in different objects are one node here. Node 0 is the root. */
struct label_node {
	uint32_t parent, label;
	uint32_t descendants;
	uint32_t rank;	    /* of its own line, in byte order */
	uint32_t next_rank; /* for the lines that continue it */
};

struct folded_line {
	uint64_t amount;
	uint32_t comm; /* labels */
	uint32_t node;
};

struct folder {
	struct intern *labels;
	struct label_node *nodes;
	struct folded_line *lines;
};

/* Names hold no control characters, so only the separator could change a line's meaning. */
static uint32_t add_label(struct folder *folder, const char *name, const char *suffix)
{
	AUTO_FREE char *label = xasprintf("%s%s", *name ? name : UNKNOWN_NAME, suffix);

	for (char *at = label; (at = strchr(at, ';'));)
		*at = ':';
	return intern_string(folder->labels, label);
}

/* Returns the label node of each node of the call tree. */
static uint32_t *add_nodes(struct folder *folder, const struct call_tree *tree)
{
	uint32_t *node_of = xcalloc(arrlenu(tree->nodes), sizeof(*node_of));
	AUTO_IDMAP struct idmap labels = { 0 };
	AUTO_IDMAP struct idmap children = { 0 };

	arrput(folder->nodes, (struct label_node){ 0 });
	for (size_t i = 1; i < arrlenu(tree->nodes); i++) {
		uint32_t function = tree->nodes[i].function;
		uint32_t parent = node_of[tree->nodes[i].parent];
		uint32_t *label = idmap_slot(&labels, function);

		if (*label == NO_ID)
			*label = add_label(folder, function_name(tree->profile, function),
					   function_is_kernel(tree->profile, function) ? "_[k]"
										       : "");
		uint32_t *child = idmap_slot(&children, idmap_pair(parent, *label));
		if (*child == NO_ID) {
			*child = arrlenu(folder->nodes);
			arrput(folder->nodes,
			       ((struct label_node){ .parent = parent, .label = *label }));
		}
		node_of[i] = *child;
	}
	return node_of;
}

/* Compares two labels, each followed by one more character. */
static int compare_labels(const char *a, char a_end, const char *b, char b_end)
{
	for (; *a && *a == *b; b++)
		a++;
	return COMPARE((uint8_t)(*a ?: a_end), (uint8_t)(*b ?: b_end)) ?: strcmp(a, b);
}

/* A node sorts twice among its siblings: "f 12" ends a line, and "f;" leads to longer ones. */
struct branch_off {
	uint32_t node;
	char end;
};

static int compare_branches(const void *a, const void *b, void *context)
{
	const struct folder *folder = context;
	const struct branch_off *x = a, *y = b;
	const struct label_node *x_node = &folder->nodes[x->node],
				*y_node = &folder->nodes[y->node];

	return COMPARE(x_node->parent, y_node->parent)
		       ?: compare_labels(intern_get(folder->labels, x_node->label), x->end,
					 intern_get(folder->labels, y_node->label), y->end);
}

static void rank_nodes(struct folder *folder)
{
	struct label_node *nodes = folder->nodes;
	AUTO_ARRAY struct branch_off *branches = NULL;

	for (size_t i = arrlenu(nodes) - 1; i > 0; i--) {
		nodes[nodes[i].parent].descendants += nodes[i].descendants + 1;
		arrput(branches, ((struct branch_off){ i, ' ' }));
		if (nodes[i].descendants)
			arrput(branches, ((struct branch_off){ i, ';' }));
	}
	array_sort_with(branches, compare_branches, folder);
	array_for_each(branch, branches) {
		struct label_node *node = &nodes[branch->node], *parent = &nodes[node->parent];

		if (branch->end == ' ') {
			node->rank = parent->next_rank++;
		} else {
			node->next_rank = parent->next_rank;
			parent->next_rank += node->descendants;
		}
	}
}

static void add_lines(struct folder *folder, const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	AUTO_FREE uint32_t *leaves = xcalloc(arrlenu(selection->samples), sizeof(*leaves));
	AUTO(call_tree) *tree = call_tree_new(selection, leaves);
	AUTO_FREE uint32_t *node_of = add_nodes(folder, tree);
	AUTO_FREE uint32_t *comms = xcalloc(arrlenu(profile->threads), sizeof(*comms));
	AUTO_IDMAP struct idmap lines = { 0 };
	bool is_time = selection_is_off_cpu(selection);

	for (size_t i = 0; i < arrlenu(profile->threads); i++)
		comms[i] = add_label(folder, profile_string(profile, profile->threads[i].comm), "");
	for (size_t i = 0; i < arrlenu(selection->samples); i++) {
		const struct sample *sample = &profile->samples[selection->samples[i]];
		struct folded_line line = { .comm = comms[sample->thread],
					    .node = node_of[leaves[i]] };
		uint32_t *row = idmap_slot(&lines, idmap_pair(line.comm, line.node));

		if (*row == NO_ID) {
			*row = arrlenu(folder->lines);
			arrput(folder->lines, line);
		}
		folder->lines[*row].amount += is_time ? sample->period : sample->count;
	}
	/* Blocked time is in microseconds, as other tools have it. */
	if (is_time) {
		array_for_each(line, folder->lines)
			line->amount = MAX(1, (line->amount + 500) / 1000);
	}
}

static int compare_lines(const void *a, const void *b, void *context)
{
	const struct folder *folder = context;
	const struct folded_line *x = a, *y = b;

	if (x->comm == y->comm)
		return COMPARE(folder->nodes[x->node].rank, folder->nodes[y->node].rank);
	return compare_labels(intern_get(folder->labels, x->comm), ';',
			      intern_get(folder->labels, y->comm), ';');
}

static void write_line(const struct folder *folder, const struct folded_line *line,
		       uint32_t **labels, FILE *out)
{
	for (uint32_t node = line->node; node; node = folder->nodes[node].parent)
		arrput(*labels, folder->nodes[node].label);
	arrput(*labels, line->comm);
	while (arrlenu(*labels)) {
		fputs_unlocked(intern_get(folder->labels, arrpop(*labels)), out);
		fputc_unlocked(arrlenu(*labels) ? ';' : ' ', out);
	}
	fprintf(out, "%" PRIu64 "\n", line->amount);
}

int output_folded(const struct selection *selection, FILE *out, struct error *err)
{
	struct folder folder = { .labels = intern_new() };
	AUTO_ARRAY uint32_t *labels = NULL;

	if (selection->off_cpu)
		log_note(
			"these stacks leave out blocked time; for that, read the profile with -e %s",
			profile_string(selection->profile,
				       selection_event(selection->off_cpu)->name));
	add_lines(&folder, selection);
	rank_nodes(&folder);
	array_sort_with(folder.lines, compare_lines, &folder);
	for (size_t i = 0; i < arrlenu(folder.lines) && !ferror(out); i++)
		write_line(&folder, &folder.lines[i], &labels, out);

	intern_free(folder.labels);
	arrfree(folder.nodes);
	arrfree(folder.lines);
	return output_finish(out, err);
}
