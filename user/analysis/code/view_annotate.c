#include <inttypes.h>

#include "analysis/code/branch_report.h"
#include "analysis/code/listing.h"
#include "analysis/code/source_text.h"
#include "base/text.h"

enum {
	FUNCTIONS_FOR_PEOPLE = 3,
	LINES_FOR_PEOPLE = 5,
	WHOLE_IF_HOT = 40,    /* people see all of a function with no more instructions than this */
	WHOLE_IF_NAMED = 200, /* and of one that they asked for */
	CONTEXT_BEFORE = 4,   /* instructions; a sample often lands just after the slow one */
	CONTEXT_AFTER = 10,
	MIN_PASSES = 10, /* to show odds */
	TARGETS_SHOWN = 2,
};

#define PERCENT_FOR_PEOPLE 2.0

enum annotation_column {
	KIND,
	PERCENT,
	SAMPLES,
	TAKEN,
	IS_TARGET,
	MARK,
	ADDRESS,
	FUNCTION,
	OBJECT,
	INLINED,
	FILE_NAME,
	LINE,
	SOURCE,
	INSTRUCTION,
	TARGET,
	TEXT,
	COLUMN_COUNT
};

/* A function's percent is of all samples; those of its lines and instructions are of its own. */
static const struct column columns[] = {
	[KIND] = { "kind", NULL, 0 },
	[PERCENT] = { "percent", "Share", COLUMN_PERCENT | COLUMN_HEAT | COLUMN_BLANK_NULL },
	[SAMPLES] = { "samples", NULL, 0 },
	[TAKEN] = { "taken_percent", "Taken", COLUMN_PERCENT | COLUMN_BLANK_NULL },
	[IS_TARGET] = { "is_jump_target", NULL, 0 },
	[MARK] = { NULL, "Address", COLUMN_RIGHT | COLUMN_DIM | COLUMN_BLANK_NULL },
	[ADDRESS] = { "address", NULL, 0 },
	[FUNCTION] = { "function", NULL, 0 },
	[OBJECT] = { "object", NULL, 0 },
	[INLINED] = { "inlined_function", NULL, 0 },
	[FILE_NAME] = { "file", NULL, 0 },
	[LINE] = { "line", NULL, 0 },
	[SOURCE] = { "source", NULL, 0 },
	[INSTRUCTION] = { "instruction", NULL, 0 },
	[TARGET] = { "target", NULL, 0 },
	[TEXT] = { NULL, "Code", COLUMN_SHRINK | COLUMN_CODE | COLUMN_BLANK_NULL },
};

struct annotation {
	const struct profile *profile;
	const struct view_options *options;
	const struct flow *flow;
	const struct blocks *blocks;
	const struct loops *loops;
	const struct listings *listings;
	struct source_text *source; /* NULL unless source may be shown */
	struct report *report;
	struct table *table;
	struct idmap noted; /* the files and objects that a note has named */

	/* Of the listing that is being added. */
	const struct listing *listing;
	uint32_t object;
	struct idmap jump_targets; /* a set of addresses */
	struct idmap call_targets; /* locations by address */
};

static bool is_first_mention(struct annotation *view, uint64_t key)
{
	uint32_t *slot = idmap_slot(&view->noted, key);
	bool is_first = *slot == NO_ID;

	*slot = 0;
	return is_first;
}

static void add_row(const struct annotation *view, const char *kind, struct cell *cells,
		    enum row_tone tone)
{
	cells[KIND] = text_cell(kind);
	if (!view->listing->is_loose)
		cells[FUNCTION] = text_cell(function_name(view->profile, view->listing->function));
	cells[OBJECT] = text_cell(object_name(view->profile, view->object));
	table_add_row(view->table, cells)->tone = tone;
}

static void add_spacing(const struct annotation *view, const char *text)
{
	add_row(view, "gap", (struct cell[COLUMN_COUNT]){ [TEXT] = text_cell(text) }, TONE_DIM);
}

static void fill_weight(const struct annotation *view, struct cell *cells, struct weight weight)
{
	cells[SAMPLES] = COUNT_CELL(weight.samples);
	if (weight.samples || !view->options->is_for_people)
		cells[PERCENT] = percent_cell(weight.period, view->listing->weight.period);
}

static void fill_frame(const struct annotation *view, struct cell *cells, uint32_t id)
{
	const struct frame *frame = &view->profile->frames[id];

	cells[FILE_NAME] = text_cell(profile_string(view->profile, frame->file));
	cells[LINE] = line_cell(frame->line);
	if (frame->caller != NO_ID)
		cells[INLINED] = text_cell(function_name(view->profile, frame->function));
}

/* Fills in the line's text, or else says once why it cannot be shown. */
static void fill_source(struct annotation *view, struct cell *cells, uint32_t id)
{
	static const char *const reasons[SOURCE_STATE_COUNT] = {
		[SOURCE_CHANGED] =
			"has changed since the recording; its changed lines are left out",
		[SOURCE_UNCHECKED] = "is not shown: it was missing, or newer than its binary",
		[SOURCE_MISSING] = "cannot be read",
	};
	const struct frame *frame = &view->profile->frames[id];
	const char *label = frame_label(view->report, view->profile, id), *text = NULL;
	enum source_state state =
		view->source ? source_text_line(view->source, frame, &text) : SOURCE_UNCHANGED;

	fill_frame(view, cells, id);
	if (reasons[state] && is_first_mention(view, idmap_pair(state, frame->file)))
		report_add_note(view->report, "%s %s.", profile_string(view->profile, frame->file),
				reasons[state]);
	if (text)
		cells[SOURCE] = text_cell(text = report_format(view->report, "%s", text));
	else if (state == SOURCE_CHANGED)
		text = "(changed since the recording)";
	else if (frame->caller != NO_ID)
		text = report_format(view->report, "(in %s)",
				     function_name(view->profile, frame->function));
	cells[TEXT] = text_cell(text && *text ? report_format(view->report, "%s  %s", label, text)
					      : label);
}

static void add_heading(struct annotation *view)
{
	const struct listing *listing = view->listing;
	const char *name = listing->is_loose ? "unknown functions"
					     : function_name(view->profile, listing->function);
	const char *object = object_name(view->profile, view->object);
	struct cell cells[COLUMN_COUNT] = {
		[PERCENT] = NUMBER_CELL(
			selection_percent(view->flow->selection, listing->weight.period)),
		[SAMPLES] = COUNT_CELL(listing->weight.samples),
		[ADDRESS] = listing->code ? ADDRESS_CELL(listing->code->addr) : NULL_CELL,
		[MARK] = text_cell("of all:"),
	};

	if (listing->inlined != NO_ID) {
		cells[INLINED] = text_cell(function_name(view->profile, listing->inlined));
		name = report_format(view->report, "%s, inlined into %s", cells[INLINED].text,
				     name);
	}
	cells[TEXT] = text_cell(report_format(view->report, "%s (%s, %" PRIu64 " sample%s)", name,
					      object, listing->weight.samples,
					      text_plural(listing->weight.samples)));
	add_row(view, "function", cells, TONE_STRONG);
	if (!listing->code && is_first_mention(view, idmap_pair(SOURCE_STATE_COUNT, view->object)))
		report_add_note(
			view->report,
			"The code of %s is not at hand, so only its sampled addresses are listed.",
			object);
}

struct hot_line {
	struct weight weight;
	uint32_t frame;
};

static int compare_lines(const void *left, const void *right)
{
	const struct hot_line *a = left, *b = right;

	return COMPARE(b->weight.period, a->weight.period) ?: COMPARE(a->frame, b->frame);
}

static uint64_t line_key(const struct profile *profile, uint32_t frame)
{
	return idmap_pair(profile->frames[frame].file, profile->frames[frame].line);
}

/* The compiler scatters a line's instructions, so lines are summed up before the code. */
static void add_hot_lines(struct annotation *view, const struct listed_instruction *list)
{
	AUTO_IDMAP struct idmap index = { 0 };
	AUTO_ARRAY struct hot_line *lines = NULL;

	array_for_each(item, list) {
		if (!item->weight.samples || !view->profile->frames[item->frame].line)
			continue;

		uint32_t *slot = idmap_slot(&index, line_key(view->profile, item->frame));
		if (*slot == NO_ID) {
			*slot = arrlenu(lines);
			arrput(lines, ((struct hot_line){ .frame = item->frame }));
		}
		lines[*slot].weight.samples += item->weight.samples;
		lines[*slot].weight.period += item->weight.period;
	}
	array_sort(lines, compare_lines);
	for (size_t i = 0; i < MIN(arrlenu(lines), view_row_limit(view->options, LINES_FOR_PEOPLE));
	     i++) {
		struct cell cells[COLUMN_COUNT] = { [MARK] = text_cell("line") };

		fill_weight(view, cells, lines[i].weight);
		fill_source(view, cells, lines[i].frame);
		add_row(view, "line", cells, TONE_PLAIN);
	}
	if (lines && view->options->is_for_people)
		add_spacing(view, NULL);
}

static void find_targets(struct annotation *view)
{
	const struct profile *profile = view->profile;
	const struct code *code = view->listing->code;
	AUTO_ARRAY struct instruction *all = instruction_list(profile, code);

	for (uint32_t i = 0; i < code->target_count; i++) {
		uint32_t location = profile->code_locations[code->first_target + i];

		*idmap_slot(&view->call_targets, profile->locations[location].addr) = location;
	}
	array_for_each(instruction, all) {
		if (instruction->target && branch_type_is_jump(instruction->branch_type))
			*idmap_slot(&view->jump_targets, instruction->target) = 0;
		if (instruction->branch_type != PERF_BR_IND)
			continue;

		struct branch_site site = flow_site(view->flow, view->object, instruction->addr);
		for (size_t i = 0; i < site.count; i++) {
			const struct location *to =
				&profile->locations[profile->branches[site.branches[i]].to];

			if (to->object == view->object)
				*idmap_slot(&view->jump_targets, to->addr) = 0;
		}
	}
}

static const char *direct_target(const struct annotation *view, uint64_t addr)
{
	const struct code *code = view->listing->code;
	uint32_t location = idmap_get(&view->call_targets, addr);

	if (location != NO_ID)
		return address_label(view->report, view->profile, location);
	if (addr == code->addr)
		return function_name(view->profile, code->function);
	return report_format(view->report, "%" PRIx64, addr);
}

/* "  # read 80%, write 20%", or nothing. */
static const char *seen_targets(const struct annotation *view,
				const struct instruction *instruction)
{
	struct branch_site site = flow_site(view->flow, view->object, instruction->addr);
	const char *text = "";

	if (!branch_type_is_indirect(instruction->branch_type) || site.fair < MIN_PASSES)
		return text;
	for (size_t i = 0; i < MIN(site.count, TARGETS_SHOWN); i++)
		text = report_format(view->report, "%s%s %s %.0f%%", text, i ? "," : "  #",
				     target_label(view->report, view->profile,
						  &view->profile->branches[site.branches[i]]),
				     100.0 * view->flow->branches[site.branches[i]].fair /
					     site.fair);
	return text;
}

static void fill_code(const struct annotation *view, struct cell *cells,
		      const struct instruction *instruction)
{
	struct odds odds = flow_odds(view->flow, view->object, instruction->addr);
	char text[256];

	instruction_format(view->profile, view->listing->code, instruction->addr, text,
			   sizeof(text));
	if (instruction->target) {
		cells[TARGET] = ADDRESS_CELL(instruction->target);
		cells[INSTRUCTION] = text_cell(report_format(
			view->report, "%s %s", text, direct_target(view, instruction->target)));
	} else {
		cells[INSTRUCTION] = text_cell(report_format(view->report, "%s", text));
	}
	cells[TEXT] = text_cell(report_format(view->report, "  %s%s", cells[INSTRUCTION].text ?: "",
					      seen_targets(view, instruction)));
	if (instruction->branch_type == PERF_BR_COND && odds.reached >= MIN_PASSES)
		cells[TAKEN] = NUMBER_CELL(loops_taken_percent(
			view->loops, view->blocks, view->object, instruction->addr, odds));
}

static void add_instruction(struct annotation *view, const struct listed_instruction *item,
			    bool starts_line)
{
	uint64_t addr = item->instruction.addr;
	bool is_target = idmap_get(&view->jump_targets, addr) != NO_ID;
	struct cell cells[COLUMN_COUNT] = {
		[MARK] = text_cell(
			report_format(view->report, "%s%" PRIx64, is_target ? "> " : "", addr)),
		[ADDRESS] = ADDRESS_CELL(addr),
	};

	if (starts_line && view->profile->frames[item->frame].line) {
		struct cell source[COLUMN_COUNT] = { 0 };

		fill_source(view, source, item->frame);
		add_row(view, "source", source, TONE_DIM);
	}
	fill_weight(view, cells, item->weight);
	fill_frame(view, cells, item->frame);
	if (view->listing->code) {
		cells[IS_TARGET] = FLAG_CELL(is_target);
		fill_code(view, cells, &item->instruction);
	}
	add_row(view, "instruction", cells, TONE_PLAIN);
}

/* Shows the instructions just before a hot one, and those up to the branch that ends its block. */
static void show_context(const struct listed_instruction *list, bool *is_shown, size_t hot)
{
	size_t first = hot - MIN(hot, CONTEXT_BEFORE), end = hot + 1;

	while (end < MIN(arrlenu(list), hot + CONTEXT_AFTER) &&
	       !list[end - 1].instruction.branch_type)
		end++;
	for (size_t i = first; i < end; i++)
		is_shown[i] = true;
}

/* For each instruction, whether it is hot or near one that is. To be freed. */
static bool *choose_shown(const struct annotation *view, const struct listed_instruction *list)
{
	size_t count = arrlenu(list),
	       whole = view->options->subject ? WHOLE_IF_NAMED : WHOLE_IF_HOT;
	struct view_options options = *view->options;

	options.top = 0; /* which counts functions here, and so lifts no limit on instructions */

	double percent = view_percent_limit(&options, count > whole ? PERCENT_FOR_PEOPLE : 0);
	double least = percent / 100 * view->listing->weight.period;
	bool *is_shown = xcalloc(count, sizeof(bool));
	uint64_t hottest = 0;

	array_for_each(item, list)
		hottest = MAX(hottest, item->weight.period);
	for (size_t i = 0; i < count; i++) {
		if ((double)list[i].weight.period < MIN(least, hottest))
			continue;
		is_shown[i] = true;
		if (view->listing->code)
			show_context(list, is_shown, i);
	}
	return is_shown;
}

static void add_gap(const struct annotation *view, const struct listed_instruction *first,
		    const struct listed_instruction *end)
{
	struct weight weight = { 0 };
	struct cell cells[COLUMN_COUNT] = {
		[TEXT] = text_cell(report_format(view->report, "... %td more", end - first)),
	};

	for (; first < end; first++) {
		weight.samples += first->weight.samples;
		weight.period += first->weight.period;
	}
	fill_weight(view, cells, weight);
	add_row(view, "gap", cells, TONE_DIM);
}

static void add_instructions(struct annotation *view, const struct listed_instruction *list)
{
	AUTO_FREE bool *is_shown = choose_shown(view, list);

	for (size_t i = 0, end; i < arrlenu(list); i = end) {
		end = i + 1;
		if (!is_shown[i]) {
			while (end < arrlenu(list) && !is_shown[end])
				end++;
			add_gap(view, list + i, list + end);
			continue;
		}

		const struct instruction *before =
			i && is_shown[i - 1] ? &list[i - 1].instruction : NULL;
		if (before && before->length &&
		    before->addr + before->length != list[i].instruction.addr &&
		    view->options->is_for_people)
			add_spacing(view, "...");
		add_instruction(view, &list[i],
				!before || line_key(view->profile, list[i - 1].frame) !=
						   line_key(view->profile, list[i].frame));
	}
}

static void add_listing(struct annotation *view, const struct listing *listing)
{
	AUTO_ARRAY struct listed_instruction *list = listing_instructions(view->listings, listing);

	view->listing = listing;
	view->object = view->profile->functions[listing->function].object;
	if (listing->code)
		find_targets(view);
	if (view->table->rows && view->options->is_for_people)
		add_spacing(view, NULL);
	add_heading(view);
	add_hot_lines(view, list);
	add_instructions(view, list);
	idmap_clear(&view->jump_targets);
	idmap_clear(&view->call_targets);
}

int view_annotate(const struct selection *selection, const struct view_options *options,
		  struct report *report, struct error *err)
{
	const struct profile *profile = selection->profile;

	if (require_addresses(profile, err) < 0)
		return -1;

	AUTO(listings) *listings = listings_new(selection, options->subject);
	if (options->subject && !listings->items)
		return error_set(err,
				 "no function with samples or code at hand is named like \"%s\"",
				 options->subject);

	AUTO(blocks) *blocks = blocks_new(selection);
	AUTO(loops) *loops = loops_new(blocks);
	AUTO(source_text) *source =
		options->with_source ? source_text_new(profile, options->user) : NULL;
	struct annotation view = {
		.profile = profile,
		.options = options,
		.flow = blocks->flow,
		.blocks = blocks,
		.loops = loops,
		.listings = listings,
		.source = source,
		.report = report,
		.table = report_add_table(report, "rows", "Annotated code (> marks a jump target)",
					  columns, COLUMN_COUNT),
	};
	size_t shown = MIN(arrlenu(listings->items), view_row_limit(options, FUNCTIONS_FOR_PEOPLE));

	report_branch_source(report, blocks->flow);
	for (size_t i = 0; i < shown; i++)
		add_listing(&view, &listings->items[i]);
	if (shown < arrlenu(listings->items))
		report_add_note(
			report,
			"%zu more with --top N or --annotate=FUNCTION. --percent-limit 0 shows every instruction.",
			arrlenu(listings->items) - shown);
	idmap_clear(&view.noted);
	return 0;
}
