#include "output/tui/tui_state.h"

#include "base/clock.h"

enum {
	DEFAULT_ROWS = 30,
	BOTTOM_UP_FRACTION = 20000, /* smaller callers are left out, or there could be too many */
	SCROLL_MARGIN = 3,
};

#define DEFAULT_SPAN_NS (10 * NS_PER_SECOND)

static char *copy_if_any(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

void state_push(struct tui_state *state, const struct tui_view *view, const char *subject,
		const char *object)
{
	struct tui_page page = { view, copy_if_any(subject), copy_if_any(object),
				 .top = state->config.view_options.top };

	arrput(state->pages, page);
	state_spoil(state, STALE_TREE);
}

void state_pop(struct tui_state *state)
{
	struct tui_page page = arrpop(state->pages);

	free(page.subject);
	free(page.object);
	idmap_clear(&page.choices);
	state_spoil(state, STALE_TREE);
}

void state_open_tab(struct tui_state *state, enum tui_tab tab)
{
	while (arrlenu(state->pages))
		state_pop(state);
	state_push(state, tui_view_of_tab(tab), NULL, NULL);
}

void state_init(struct tui_state *state, const struct tui_config *config)
{
	const struct tui_view *first = tui_view_like(config->first_view);

	*state = (struct tui_state){ .config = *config, .span_ns = DEFAULT_SPAN_NS };
	if (config->view_options.subject)
		state_open_tab(state, first->tab < TAB_COUNT ? first->tab : TAB_FUNCTIONS);
	state_push(state, first, config->view_options.subject, NULL);
}

static void drop_stale(struct tui_state *state)
{
	if (state->staleness >= STALE_LAYOUT) {
		sheet_free(TAKE(state->sheet));
		arrfree(state->boxes);
	}
	if (state->staleness >= STALE_REPORT) {
		report_free(TAKE(state->report));
		diff_free(TAKE(state->diff));
		selection_free(TAKE(state->sides[OLD]));
		selection_free(TAKE(state->sides[NEW]));
	}
	if (state->staleness >= STALE_TREE)
		keyed_tree_free(TAKE(state->tree));
	if (state->staleness >= STALE_SELECTION) {
		report_free(TAKE(state->summary));
		selection_free(TAKE(state->selection));
	}
}

void state_clear_filters(struct tui_state *state)
{
	free(TAKE(state->filters.tid));
	free(TAKE(state->filters.comm));
	free(TAKE(state->filters.object));
	free(TAKE(state->filters.focus));
	free(TAKE(state->filters.focus_pattern));
	state_spoil(state, STALE_SELECTION);
}

void state_clear(struct tui_state *state)
{
	state_clear_filters(state);
	free(state->filters.event);
	drop_stale(state);
	while (arrlenu(state->pages))
		state_pop(state);
	arrfree(state->pages);
}

static void note_new_samples(struct tui_state *state)
{
	state->has_hot_code = state->has_types = false;
	state_spoil(state, STALE_SELECTION);
}

void state_set_source(struct tui_state *state, const struct tui_source *source)
{
	state->source = *source;
	state->is_paused = state->wants_stop = false;
	note_new_samples(state);
	if (source->old_profile)
		state_open_tab(state, TAB_DIFF);
	if (source->old_profile && state->config.first_view != view_functions)
		state_page(state)->view += state->config.first_view == view_blocks ? 1 : 2;
}

void state_switch_side(struct tui_state *state)
{
	state->shows_old = !state->shows_old;
	note_new_samples(state);
}

void state_update(struct tui_state *state)
{
	state->source.update(state->source.context, state->span_ns);
	state->wants_update = false;
	note_new_samples(state);
}

static struct filter current_filter(const struct tui_state *state)
{
	const struct tui_filters *chosen = &state->filters;
	struct filter filter = state->config.filter;

	filter.event = chosen->event ?: filter.event;
	filter.tids = chosen->tid ?: filter.tids;
	filter.comms = chosen->comm ?: filter.comms;
	filter.objects = chosen->object ?: filter.objects;
	filter.focus = chosen->focus_pattern ?: filter.focus;
	return filter;
}

static void select_samples(struct tui_state *state)
{
	struct filter filter = current_filter(state);
	struct error err;

	state->summary = report_new();
	if (selection_new(state_profile(state), &filter, &state->selection, &err) < 0)
		report_add_headline(state->summary, "%s", err.message);
	else
		view_summary(state->selection, state->summary);
}

bool *page_functions(const struct tui_page *page, const struct profile *profile)
{
	bool *is_chosen = xcalloc(arrlenu(profile->functions), sizeof(*is_chosen));

	view_choose_functions(profile, page->subject, is_chosen);
	for (size_t i = 0; page->object && i < arrlenu(profile->functions); i++)
		is_chosen[i] &= strcmp(function_object_name(profile, i), page->object) == 0;
	return is_chosen;
}

static struct call_tree *callers_of_subject(const struct tui_page *page,
					    const struct call_tree *tree)
{
	AUTO_FREE bool *is_chosen = page_functions(page, tree->profile);
	AUTO(call_tree) *alone = call_tree_callers(tree, is_chosen, UINT64_MAX);

	return call_tree_callers(tree, is_chosen, alone->runs[0].total.period / BOTTOM_UP_FRACTION);
}

/* An outline folds recursion as --tree does, and a flame graph has the folded format's frames. */
static struct keyed_tree *make_tree(const struct tui_state *state)
{
	const struct tui_page *page = state_page(state);
	AUTO(call_tree) *whole = call_tree_new(state->selection, NULL);
	AUTO(call_tree) *tree = page->view->traits & SHOWS_OUTLINE
					? call_tree_fold(whole, FOLD_RECURSION)
					: TAKE(whole);

	if (!(page->view->traits & SHOWS_BOTTOM_UP))
		return keyed_tree_new(tree, false);

	AUTO(call_tree) *upward = page->subject
					  ? callers_of_subject(page, tree)
					  : call_tree_bottom_up(tree, tree->runs[0].total.period /
									      BOTTOM_UP_FRACTION);
	return keyed_tree_new(upward, true);
}

static struct view_options options_of_page(const struct tui_state *state)
{
	const struct tui_page *page = state_page(state);
	const struct tui_view *view = page->view;
	struct view_options options = state->config.view_options;
	bool is_as_asked = view == tui_view_like(state->config.first_view);

	options.subject = page->subject;
	options.with_source = true;
	options.is_for_people = !(view->traits & SHOWS_ALL_ROWS);
	options.top = page->top;
	if (!is_as_asked) {
		options.sort_keys = view->sort_keys;
		options.hierarchy = false;
	}

	/* Code is cut down to what is hot until one function is chosen. */
	if (view->tab == TAB_CODE && !page->subject)
		return options;
	if (view->tab != TAB_CODE && options.is_for_people)
		options.top = options.top ?: DEFAULT_ROWS;
	options.percent_limit = MAX(options.percent_limit, 0);
	return options;
}

static void fetch(struct tui_state *state, const struct view_options *options)
{
	const struct tui_source *source = &state->source;
	unsigned traits = state_page(state)->view->traits;
	bool needs_types = (traits & NEEDS_TYPES) || view_sort_keys_need_types(options->sort_keys);

	if ((traits & NEEDS_CODE) && (options->subject || !state->has_hot_code)) {
		source->fetch_code(source->context, state_profile(state), options->subject);
		state->has_hot_code |= !options->subject;
	}
	if (needs_types && !state->has_types) {
		source->fetch_types(source->context, state_profile(state));
		state->has_types = true;
	}
}

/* The first headline is always on show. */
static void add_summary(struct report *report, const struct report *summary)
{
	for (size_t i = 1; i < arrlenu(summary->headlines); i++)
		report_add_line(&report->headlines, summary->headlines[i]);
	array_for_each(note, summary->notes)
		report_add_line(&report->notes, *note);
}

static int fill_report(struct tui_state *state, struct error *err)
{
	const struct tui_view *view = state_page(state)->view;
	struct view_options options = options_of_page(state);
	struct view_part part = { state->selection, &options, state->report, false };
	AUTO(selection) *of_all_threads = NULL;

	/* Or there would be no way from one thread to another. */
	if (view->tab == TAB_THREADS) {
		struct filter filter = current_filter(state);

		filter.tids = state->config.filter.tids;
		filter.comms = state->config.filter.comms;
		if (selection_new(state_profile(state), &filter, &of_all_threads, err) < 0)
			return -1;
		part.selection = of_all_threads;
	}
	fetch(state, &options);
	if (view->traits & SHOWS_SUMMARY)
		add_summary(state->report, state->summary);
	if (view->add_tables && view->add_tables(part.selection, &options, state->report, err) < 0)
		return -1;
	return view->fill ? view->fill(state, &part, err) : 0;
}

/* The name of the page says what a lone table is. */
static void drop_needless_title(struct report *report, const struct tui_view *view)
{
	struct table *only = NULL;

	array_for_each(table, report->tables) {
		if (!(*table)->title || !(*table)->rows)
			continue;
		if (only)
			return;
		only = *table;
	}
	if (only && (view->traits & SHOWS_ALL_ROWS))
		only->title = "";
}

static void make_report(struct tui_state *state)
{
	struct error err;

	state->report = report_new();
	if (state->selection && fill_report(state, &err) < 0)
		report_add_note(state->report, "%s", err.message);
	else if (state->selection && !state->selection->samples &&
		 state_page(state)->view->tab < TAB_INFO)
		report_add_note(state->report, state->source.update ? "Waiting for samples..."
								    : "There are no samples.");
	drop_needless_title(state->report, state_page(state)->view);
}

/* A function's hottest source line, or without line data its hottest instruction. */
static size_t hottest_code(const struct sheet *sheet, size_t heading)
{
	size_t best = heading;

	for (size_t line = heading + 1; line < arrlenu(sheet->lines); line++) {
		if (sheet_is_kind(sheet, line, "line"))
			return line;
		if (sheet_is_kind(sheet, line, "function"))
			break;
		if (sheet_share(sheet, line) > (best == heading ? 0 : sheet_share(sheet, best)))
			best = line;
	}
	return best;
}

/* Where the cursor is until it is moved: on the hottest row, as in top, or the latest output. */
static size_t resting_line(const struct tui_state *state)
{
	const struct tui_page *page = state_page(state);
	const struct sheet *sheet = state->sheet;

	if (page->view->tab == TAB_OUTPUT)
		return arrlenu(sheet->lines) - 1;
	for (size_t line = 0; line < arrlenu(sheet->lines); line++) {
		if (sheet->lines[line].kind == LINE_ROW)
			return page->view->tab == TAB_CODE && page->subject
				       ? hottest_code(sheet, line)
				       : line;
	}
	return 0;
}

/* The nearest line that is about the same thing, or else the same line. */
static size_t marked_line(const struct sheet *sheet, const struct tui_page *page)
{
	size_t count = arrlenu(sheet->lines), from = MIN(page->cursor, count - 1);

	for (size_t distance = 0; distance < count; distance++) {
		if (from + distance < count && sheet_identity(sheet, from + distance) == page->mark)
			return from + distance;
		if (distance <= from && sheet_identity(sheet, from - distance) == page->mark)
			return from - distance;
	}
	return from;
}

static void lay_out(struct tui_state *state)
{
	struct tui_page *page = state_page(state);
	const struct keyed_tree *tree = state->tree;

	if (tree && (page->view->traits & SHOWS_FLAME)) {
		state->boxes =
			flame_cells(tree->calls, keyed_tree_find(tree, page->zoom), state->width);
		page->cursor = flame_cells_find(state->boxes, tree->calls,
						keyed_tree_find(tree, page->mark)
							?: keyed_tree_find(tree, page->zoom));
		return;
	}
	state->sheet = sheet_new(state->report, state->width, state->glyphs);
	page->cursor =
		sheet_stop(state->sheet,
			   page->mark ? marked_line(state->sheet, page) : resting_line(state), 1);
}

static void scroll_to_cursor(struct tui_state *state)
{
	struct tui_page *page = state_page(state);
	size_t height = MAX(state->height, 1), margin = MIN(SCROLL_MARGIN, (height - 1) / 2);
	size_t line = state->boxes ? state->boxes[page->cursor].depth : page->cursor;
	size_t count =
		state->boxes ? arrlast(state->boxes).depth + 1 : arrlenu(state->sheet->lines);

	/* A jump lands in the middle, and in a flame graph what matters is below the cursor. */
	if (line < page->scroll || line >= page->scroll + height)
		page->scroll = line - MIN(line, height / 2);
	if (state->boxes)
		page->scroll = MAX(page->scroll, line - MIN(line, height / 2));
	page->scroll = MIN(page->scroll, line - MIN(line, margin));
	page->scroll = MAX(page->scroll + height, line + margin + 1) - height;
	page->scroll = MIN(page->scroll, count - MIN(count, height));
}

void state_settle(struct tui_state *state)
{
	drop_stale(state);
	if (!state->summary)
		select_samples(state);
	if (!state->tree && state->selection &&
	    (state_page(state)->view->traits & (SHOWS_OUTLINE | SHOWS_FLAME)))
		state->tree = make_tree(state);
	if (!state->report)
		make_report(state);
	if (state->staleness)
		lay_out(state);
	state->staleness = STALE_NOTHING;
	scroll_to_cursor(state);
}

void state_move_cursor(struct tui_state *state, size_t cursor)
{
	struct tui_page *page = state_page(state);

	page->cursor = cursor;
	if (state->boxes)
		page->mark = state->tree->keys[state->boxes[cursor].node];
	else if (cursor == resting_line(state))
		page->mark = 0;
	else
		page->mark = sheet_identity(state->sheet, cursor) ?: UINT64_MAX;
}

uint32_t state_node_at_cursor(const struct tui_state *state)
{
	size_t cursor = state_page(state)->cursor;

	if (state->boxes)
		return state->boxes[cursor].node;

	struct cell key = sheet_cell(state->sheet, cursor, NODE_KEY_COLUMN);
	return key.kind == CELL_ADDRESS ? keyed_tree_find(state->tree, key.address) : 0;
}

struct function_names state_function_at_cursor(const struct tui_state *state)
{
	const struct profile *profile = state_profile(state);
	const struct sheet *sheet = state->sheet;
	size_t line = state_page(state)->cursor;

	if (state->tree) {
		uint32_t function = state->tree->calls->nodes[state_node_at_cursor(state)].function;

		if (function >= FUNCTION_INCOMPLETE)
			return (struct function_names){ 0 };
		return (struct function_names){ function_name(profile, function),
						function_object_name(profile, function) };
	}
	return (struct function_names){
		sheet_text(sheet, line, "function") ?: sheet_text(sheet, line, "from_function"),
		sheet_text(sheet, line, "object") ?: sheet_text(sheet, line, "from_object"),
	};
}
