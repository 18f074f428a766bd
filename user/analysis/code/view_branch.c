#include "analysis/code/branch_report.h"
#include "analysis/code/trace_report.h"

enum {
	BRANCHES_FOR_PEOPLE = 15,
	SITES_FOR_PEOPLE = 4,
	TARGETS_FOR_PEOPLE = 3,
	LOOPS_FOR_PEOPLE = 8,
	BLOCKS_FOR_PEOPLE = 10,
	BLOCKS_ALONE_FOR_PEOPLE = 20,
	FEW_EXITS = 10,
	TYPE_COUNT = UINT8_MAX + 1,
};

struct branch_view {
	const struct profile *profile;
	const struct view_options *options;
	const struct flow *flow;
	const struct blocks *blocks;
	const struct loops *loops;
	struct report *report;
	uint64_t *site_totals; /* for each branch, `fair` summed over all from its address */
};

static const struct location *source_of(const struct profile *profile, uint32_t branch)
{
	return &profile->locations[profile->branches[branch].from];
}

/* Every address that branches were seen to leave: a growable array. */
static struct branch_site *list_sites(const struct branch_view *view)
{
	struct branch_site *sites = NULL;

	for (size_t i = 0; i < arrlenu(view->flow->by_site); i += arrlast(sites).count) {
		const struct location *from = source_of(view->profile, view->flow->by_site[i]);

		arrput(sites, flow_site(view->flow, from->object, from->addr));
		for (size_t j = 0; j < arrlast(sites).count; j++)
			view->site_totals[arrlast(sites).branches[j]] = arrlast(sites).fair;
	}
	return sites;
}

static const struct column branch_columns[] = {
	{ "percent", "Share", COLUMN_PERCENT | COLUMN_HEAT },
	{ "count", "Count", 0 },
	{ "type", NULL, 0 },
	{ NULL, "Type", COLUMN_BLANK_NULL },
	{ "taken_percent", "Taken", COLUMN_PERCENT | COLUMN_BLANK_NULL },
	{ "target_percent", NULL, COLUMN_PERCENT },
	{ "mispredicted", NULL, 0 },
	{ "mispredicted_percent", "Missed", COLUMN_PERCENT | COLUMN_BLANK_NULL },
	{ NULL, "Function", COLUMN_SHRINK },
	{ NULL, "From", COLUMN_SHRINK },
	{ NULL, "To", COLUMN_SHRINK | COLUMN_CODE },
	{ "from_function", NULL, 0 },
	{ "from_object", NULL, 0 },
	{ "from_address", NULL, 0 },
	{ "from_file", NULL, 0 },
	{ "from_line", NULL, 0 },
	{ "to_function", NULL, 0 },
	{ "to_object", NULL, 0 },
	{ "to_address", NULL, 0 },
	{ "to_file", NULL, 0 },
	{ "to_line", NULL, 0 },
};

enum {
	PLACE_CELLS = 5,
	FIRST_PLACE_CELL = ARRAY_SIZE(branch_columns) - PLACE_CELLS - PLACE_CELLS,
};

static void fill_place(struct cell *cells, const struct profile *profile, uint32_t location)
{
	const struct location *at = &profile->locations[location];

	cells[0] = text_cell(symbol_name_at(profile, location));
	cells[1] = text_cell(object_name(profile, at->object));
	cells[2] = ADDRESS_CELL(at->addr);
	cells[3] = text_cell(profile_string(profile, profile->frames[at->frame].file));
	cells[4] = line_cell(profile->frames[at->frame].line);
}

static void add_branch(const struct branch_view *view, struct table *table, uint32_t id)
{
	const struct profile *profile = view->profile;
	const struct branch *branch = &profile->branches[id];
	const struct branch_counts *counts = &view->flow->branches[id];
	const struct location *from = source_of(profile, id);
	struct odds odds = { flow_odds(view->flow, from->object, from->addr).reached,
			     counts->fair };
	struct cell cells[ARRAY_SIZE(branch_columns)] = {
		percent_cell(counts->count, view->flow->record_count),
		COUNT_CELL(counts->count),
		text_cell(branch_type_name(counts->type)),
		text_cell(branch_type_abbreviation(counts->type)),
		number_or_null(counts->type == PERF_BR_COND
				       ? loops_taken_percent(view->loops, view->blocks,
							     from->object, from->addr, odds)
				       : NAN),
		percent_cell(counts->fair,
			     branch_type_is_indirect(counts->type) ? view->site_totals[id] : 0),
		counts->judged ? COUNT_CELL(counts->mispredicted) : NULL_CELL,
		percent_cell(counts->mispredicted, counts->judged),
		text_cell(owner_label(profile, branch->from)),
		text_cell(spot_label(view->report, profile, branch->from)),
		text_cell(target_label(view->report, profile, branch)),
	};

	fill_place(cells + FIRST_PLACE_CELL, profile, branch->from);
	fill_place(cells + FIRST_PLACE_CELL + PLACE_CELLS, profile, branch->to);
	table_add_row(table, cells);
}

static int compare_counts(const void *left, const void *right, void *context)
{
	const struct flow *flow = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(flow->branches[b].count, flow->branches[a].count) ?: COMPARE(a, b);
}

static void add_branches(const struct branch_view *view)
{
	struct table *table = report_add_table(view->report, "rows", "Taken branches",
					       branch_columns, ARRAY_SIZE(branch_columns));
	size_t limit = view_row_limit(view->options, BRANCHES_FOR_PEOPLE);
	double least = view_percent_limit(view->options, 0) / 100 * view->flow->record_count;
	AUTO_ARRAY uint32_t *order = NULL;

	array_for_each(id, view->flow->by_site)
		arrput(order, *id);
	array_sort_with(order, compare_counts, view->flow);
	array_for_each(id, order)
		if (arrlenu(table->rows) < limit &&
		    (double)view->flow->branches[*id].count >= least)
			add_branch(view, table, *id);
	table->rows_cut = arrlenu(order) - arrlenu(table->rows);
}

static int compare_sites(const void *left, const void *right)
{
	const struct branch_site *a = left, *b = right;

	return COMPARE(b->fair, a->fair) ?: COMPARE(a->branches, b->branches);
}

static void add_site(const struct branch_view *view, struct table *table,
		     const struct branch_site *site)
{
	const struct profile *profile = view->profile;
	size_t shown = MIN(site->count, view_row_limit(view->options, TARGETS_FOR_PEOPLE));

	for (size_t i = 0; i < shown; i++) {
		const struct branch *branch = &profile->branches[site->branches[i]];
		const struct branch_counts *counts = &view->flow->branches[site->branches[i]];

		table_add_row(table, (struct cell[]){
					     i ? NULL_CELL
					       : text_cell(place_label(view->report, profile,
								       branch->from)),
					     i ? NULL_CELL : COUNT_CELL(site->count),
					     percent_cell(counts->fair, site->fair),
					     COUNT_CELL(counts->count),
					     text_cell(target_label(view->report, profile, branch)),
				     });
	}
}

/* For people only: programs find it in "rows". Without types, returns would pass for these. */
static void add_indirect_sites(const struct branch_view *view, struct branch_site *sites)
{
	static const struct column columns[] = {
		{ NULL, "From", COLUMN_SHRINK | COLUMN_BLANK_NULL },
		{ NULL, "Targets", COLUMN_BLANK_NULL },
		{ NULL, "Share", COLUMN_PERCENT },
		{ NULL, "Count", 0 },
		{ NULL, "To", COLUMN_SHRINK },
	};
	struct table *table = report_add_table(view->report, NULL,
					       "Indirect calls and jumps with several targets",
					       columns, ARRAY_SIZE(columns));
	size_t left = view_row_limit(view->options, SITES_FOR_PEOPLE);

	array_sort(sites, compare_sites);
	array_for_each(site, sites) {
		if (left && site->count > 1 &&
		    branch_type_is_indirect(view->flow->branches[*site->branches].type)) {
			add_site(view, table, site);
			left--;
		}
	}
}

struct branch_totals {
	struct branch_counts by_type[TYPE_COUNT];
	struct branch_counts forward, backward, across_4k, across_2m;
};

static void add_counts(struct branch_counts *sum, const struct branch_counts *counts)
{
	sum->count += counts->count;
	sum->judged += counts->judged;
	sum->mispredicted += counts->mispredicted;
}

static void sum_up(const struct branch_view *view, struct branch_totals *totals)
{
	const struct location *locations = view->profile->locations;

	array_for_each(id, view->flow->by_site) {
		const struct branch *branch = &view->profile->branches[*id];
		const struct branch_counts *counts = &view->flow->branches[*id];
		bool is_forward = locations[branch->to].addr > locations[branch->from].addr;

		add_counts(&totals->by_type[branch_type_name(counts->type) ? counts->type : 0],
			   counts);
		if (counts->type == PERF_BR_COND)
			add_counts(is_forward ? &totals->forward : &totals->backward, counts);
		if (branch->page_bits)
			add_counts(branch->page_bits > 12 ? &totals->across_2m : &totals->across_4k,
				   counts);
	}
}

static void add_total(const struct branch_view *view, struct table *table, const char *group,
		      const char *kind, const struct branch_counts *counts)
{
	if (counts->count)
		table_add_row(table,
			      (struct cell[]){
				      percent_cell(counts->count, view->flow->record_count),
				      COUNT_CELL(counts->count),
				      counts->judged ? COUNT_CELL(counts->mispredicted) : NULL_CELL,
				      percent_cell(counts->mispredicted, counts->judged),
				      text_cell(group),
				      text_cell(kind),
			      });
}

static void add_totals(const struct branch_view *view)
{
	static const struct column columns[] = {
		{ "percent", "Share", COLUMN_PERCENT },
		{ "count", "Count", 0 },
		{ "mispredicted", NULL, 0 },
		{ "mispredicted_percent", "Missed", COLUMN_PERCENT | COLUMN_BLANK_NULL },
		{ "by", "By", COLUMN_DIM },
		{ "kind", "Kind", 0 },
	};
	struct table *table =
		report_add_table(view->report, "totals", "Totals", columns, ARRAY_SIZE(columns));
	struct branch_totals totals = { 0 };

	sum_up(view, &totals);
	for (int type = PERF_BR_COND; type < TYPE_COUNT; type++)
		add_total(view, table, "type", branch_type_name(type), &totals.by_type[type]);
	add_total(view, table, "type", "not known", &totals.by_type[PERF_BR_UNKNOWN]);
	add_total(view, table, "direction", "conditional, forward", &totals.forward);
	add_total(view, table, "direction", "conditional, backward", &totals.backward);
	add_total(view, table, "crossing", "4 KiB", &totals.across_4k);
	add_total(view, table, "crossing", "2 MiB", &totals.across_2m);
}

static void add_all_of_flow(const struct blocks *blocks, const struct loops *loops,
			    const struct view_options *options, struct report *report)
{
	const struct flow *flow = blocks->flow;
	const struct profile *profile = flow->selection->profile;
	AUTO_FREE uint64_t *site_totals = xcalloc(arrlenu(profile->branches), sizeof(uint64_t));
	struct branch_view view = { profile, options, flow, blocks, loops, report, site_totals };
	AUTO_ARRAY struct branch_site *sites = list_sites(&view);

	add_branches(&view);
	add_indirect_sites(&view, sites);
	add_totals(&view);
}

static int compare_loops(const void *left, const void *right, void *context)
{
	const struct loop_stats *stats = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(stats[b].period, stats[a].period) ?: COMPARE(stats[b].repeats, stats[a].repeats) ?: COMPARE(a, b);
}

static const struct column loop_columns[] = {
	{ "percent", "Self", COLUMN_PERCENT | COLUMN_HEAT },
	{ "trips", NULL, 0 },
	{ "trips_is_lower_bound", NULL, 0 },
	{ NULL, "Trips", COLUMN_RIGHT },
	{ "repeats", NULL, 0 },
	{ "exits", "Exits", 0 },
	{ "depth", NULL, 0 },
	{ "header", "Header", COLUMN_DIM },
	{ "function", NULL, 0 },
	{ "object", NULL, 0 },
	{ NULL, "Function", COLUMN_SHRINK },
	{ "file", NULL, 0 },
	{ "line", NULL, 0 },
	{ NULL, "Source", COLUMN_SHRINK | COLUMN_CODE | COLUMN_BLANK_NULL },
};

static const char *trips_label(struct report *report, const struct loop_stats *stats)
{
	if (stats->is_lower_bound)
		return report_format(report, ">%.0f", floor(stats->trips));
	return report_format(report, "%s%.*f", stats->exits < FEW_EXITS ? "~" : "",
			     stats->trips < 100, stats->trips);
}

static void add_loop(struct report *report, struct table *table, const struct blocks *blocks,
		     const struct loop *loop, const struct loop_stats *stats)
{
	const struct profile *profile = blocks->flow->selection->profile;
	const struct block *header = &blocks->items[loop->header];

	table_add_row(table, (struct cell[]){
				     NUMBER_CELL(selection_percent(blocks->flow->selection,
								   stats->period)),
				     NUMBER_CELL(stats->trips),
				     FLAG_CELL(stats->is_lower_bound),
				     text_cell(trips_label(report, stats)),
				     COUNT_CELL(stats->repeats),
				     COUNT_CELL(stats->exits),
				     COUNT_CELL(loop->depth),
				     ADDRESS_CELL(header->start),
				     text_cell(function_name(profile, header->function)),
				     text_cell(object_name(profile, header->object)),
				     text_cell(block_function_label(profile, header)),
				     text_cell(profile_string(profile, header->file)),
				     line_cell(header->first_line),
				     text_cell(block_source_label(report, profile, header)),
			     });
}

static void add_loops(struct report *report, const struct blocks *blocks, const struct loops *loops,
		      size_t limit)
{
	struct table *table =
		report_add_table(report, "loops", "Loops", loop_columns, ARRAY_SIZE(loop_columns));
	AUTO_ARRAY uint32_t *order = NULL;

	for (uint32_t id = 0; id < arrlenu(loops->nest->loops); id++)
		if (!isnan(loops->stats[id].trips))
			arrput(order, id);
	array_sort_with(order, compare_loops, loops->stats);
	for (size_t i = 0; i < MIN(arrlenu(order), limit); i++)
		add_loop(report, table, blocks, &loops->nest->loops[order[i]],
			 &loops->stats[order[i]]);
	table->rows_cut = arrlenu(order) - arrlenu(table->rows);
}

int view_branch(const struct selection *selection, const struct view_options *options,
		struct report *report, struct error *err)
{
	if (require_addresses(selection->profile, err) < 0)
		return -1;

	AUTO(blocks) *blocks = blocks_new(selection);
	AUTO(loops) *loops = loops_new(blocks);
	size_t blocks_for_people =
		blocks->flow->record_count ? BLOCKS_FOR_PEOPLE : BLOCKS_ALONE_FOR_PEOPLE;

	report_branch_source(report, blocks->flow);
	add_all_of_flow(blocks, loops, options, report);
	add_loops(report, blocks, loops, view_row_limit(options, LOOPS_FOR_PEOPLE));
	report_blocks(report, "blocks", blocks, loops, view_row_limit(options, blocks_for_people),
		      view_percent_limit(options, 0));
	if (blocks->flow->source == BRANCH_SOURCE_EMULATED)
		report_traces(report, selection, options);
	return 0;
}
