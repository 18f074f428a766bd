/*
 * Folded stacks. The text can be thousands of times larger than the tree, so lines are sorted and
 * merged as runs of a trie of labels, and spelled out only as they are written.
 */
#include "output/output.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/call_tree.h"
#include "analysis/tree_runs.h"
#include "base/log.h"

/* The place of one run of the trie in the byte order of lines. */
struct run_rank {
	uint32_t descendants;
	uint32_t own;  /* of the line that ends with it */
	uint32_t next; /* for the lines that continue it */
};

struct folded_line {
	uint64_t amount;
	uint32_t comm; /* labels */
	uint32_t node, rank;
};

struct folder {
	const struct profile *profile;
	struct intern *labels;
	struct path_trie paths; /* functions of one name in different objects are one node here */
	struct tree_runs runs;
	struct run_rank *ranks; /* for each of those */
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

static uint32_t label_of(void *context, uint32_t function)
{
	struct folder *folder = context;

	return add_label(folder, function_name(folder->profile, function),
			 function_is_kernel(folder->profile, function) ? "_[k]" : "");
}

/* Compares two labels, each followed by one more character. */
static int compare_labels(const char *a, char a_end, const char *b, char b_end)
{
	for (; *a && *a == *b; b++)
		a++;
	return COMPARE((uint8_t)(*a ?: a_end), (uint8_t)(*b ?: b_end)) ?: strcmp(a, b);
}

/*
 * A run of one node sorts twice among its siblings: "f 12" ends a line, and "f;" leads to longer
 * ones. All lines through a longer run go on past its first label.
 */
struct branch_off {
	uint32_t run, parent, label;
	char end;
};

static int compare_branches(const void *a, const void *b, void *labels)
{
	const struct branch_off *x = a, *y = b;

	return COMPARE(x->parent, y->parent)
		       ?: compare_labels(intern_get(labels, x->label), x->end,
					 intern_get(labels, y->label), y->end);
}

/* Counts each run's descendants on the way. */
static struct branch_off *list_branches(struct folder *folder)
{
	struct branch_off *branches = NULL;

	for (size_t i = arrlenu(folder->runs.items) - 1; i > 0; i--) {
		const struct node_run *run = &folder->runs.items[i];
		uint32_t label = path_trie_label(&folder->paths, run->first);

		folder->ranks[run->parent].descendants += folder->ranks[i].descendants + 1;
		if (run->first == run->last)
			arrput(branches, ((struct branch_off){ i, run->parent, label, ' ' }));
		if (run->first < run->last || folder->ranks[i].descendants)
			arrput(branches, ((struct branch_off){ i, run->parent, label, ';' }));
	}
	return branches;
}

static void rank_runs(struct folder *folder)
{
	tree_runs_end_path(&folder->runs, 0);
	array_for_each(line, folder->lines)
		tree_runs_end_path(&folder->runs, line->node);
	tree_runs_divide_trie(&folder->runs, &folder->paths);
	folder->ranks = xcalloc(arrlenu(folder->runs.items), sizeof(*folder->ranks));

	AUTO_ARRAY struct branch_off *branches = list_branches(folder);
	array_sort_with(branches, compare_branches, folder->labels);
	array_for_each(branch, branches) {
		const struct node_run *run = &folder->runs.items[branch->run];
		struct run_rank *rank = &folder->ranks[branch->run];
		uint32_t *next = &folder->ranks[branch->parent].next;

		if (branch->end == ' ' || run->first < run->last)
			rank->own = (*next)++;
		if (branch->end == ';') {
			rank->next = *next;
			*next += rank->descendants;
		}
	}
	array_for_each(line, folder->lines)
		line->rank = folder->ranks[tree_runs_find(&folder->runs, line->node)].own;
}

static void add_lines(struct folder *folder, const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	AUTO_FREE uint32_t *leaves = xcalloc(arrlenu(selection->samples), sizeof(*leaves));
	AUTO(call_tree) *tree = call_tree_new(selection, leaves);
	AUTO_FREE uint32_t *node_of = call_tree_relabel(tree, &folder->paths, label_of, folder);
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
		return COMPARE(x->rank, y->rank);
	return compare_labels(intern_get(folder->labels, x->comm), ';',
			      intern_get(folder->labels, y->comm), ';');
}

static void write_line(const struct folder *folder, const struct folded_line *line,
		       uint32_t **labels, FILE *out)
{
	for (uint32_t node = line->node; node; node = path_trie_parent(&folder->paths, node))
		arrput(*labels, path_trie_label(&folder->paths, node));
	arrput(*labels, line->comm);
	while (arrlenu(*labels)) {
		fputs_unlocked(intern_get(folder->labels, arrpop(*labels)), out);
		fputc_unlocked(arrlenu(*labels) ? ';' : ' ', out);
	}
	fprintf(out, "%" PRIu64 "\n", line->amount);
}

int output_folded(const struct selection *selection, FILE *out, struct error *err)
{
	struct folder folder = {
		.profile = selection->profile,
		.labels = intern_new(),
		.paths = path_trie_of(arrlenu(selection->profile->functions) + 1),
	};
	AUTO_ARRAY uint32_t *labels = NULL;

	if (selection->off_cpu)
		log_note(
			"these stacks leave out blocked time; for that, read the profile with -e %s",
			profile_string(selection->profile,
				       selection_event(selection->off_cpu)->name));
	add_lines(&folder, selection);
	path_trie_seal(&folder.paths);
	rank_runs(&folder);
	array_sort_with(folder.lines, compare_lines, &folder);
	for (size_t i = 0; i < arrlenu(folder.lines) && !ferror(out); i++)
		write_line(&folder, &folder.lines[i], &labels, out);

	intern_free(folder.labels);
	path_trie_clear(&folder.paths);
	tree_runs_clear(&folder.runs);
	free(folder.ranks);
	arrfree(folder.lines);
	return output_finish(out, err);
}
