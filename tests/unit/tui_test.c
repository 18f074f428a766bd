/* The terminal view under random keys and sizes, and the geometry of its flame graph. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <curses.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>

#include "output/tui/tui_draw.h"
#include "output/tui/tui_keys.h"
#include "tests/support/profile_fixture.h"
#include "tests/support/toy_program.h"

enum {
	KEYS_PER_RUN = 3000
};

static struct profile *random_profile(unsigned seed, int sample_count)
{
	static const char *const names[] = { "parse", "^peek", "kernel`fault", "計算",
					     "a<b::c<d>>::e" };
	struct profile *profile = fixture_profile("");

	for (int i = 0; i < sample_count; i++) {
		char line[512];
		int length = sprintf(line, "app%d;main", rand_r(&seed) % 2);

		for (int depth = rand_r(&seed) % 12; depth > 0; depth--)
			length += sprintf(line + length, ";%s",
					  names[rand_r(&seed) % 5 / (1 + depth % 2)]);
		sprintf(line + length, " tid=%d end=%d event=%s", 100 + rand_r(&seed) % 3,
			rand_r(&seed) % 9 ? STACK_ROOT : STACK_CUT,
			rand_r(&seed) % 9 ? "cpu-clock" : "off-cpu");
		fixture_add_sample(profile, line);
	}
	return profile;
}

static void fetch_no_code(UNUSED void *context, UNUSED struct profile *profile,
			  UNUSED const char *function)
{
}

static void fetch_no_types(UNUSED void *context, UNUSED struct profile *profile)
{
}

static int random_key(unsigned *seed)
{
	static const char letters[] =
		"1234567890\tvvvvv\n\n\n\n\n\n\n\n\033\033jjjjjjjjkkhhllgG[]]*ccaa/nNtfuuex?\xe8";
	static const int others[] = { KEY_NPAGE, KEY_PPAGE, KEY_BTAB, KEY_BACKSPACE };
	size_t choice = rand_r(seed) % (strlen(letters) + ARRAY_SIZE(others));

	return choice < ARRAY_SIZE(others) ? others[choice]
					   : (uint8_t)letters[choice - ARRAY_SIZE(others)];
}

static void assert_cursor_is_in_sight(const struct tui_state *state)
{
	const struct tui_page *page = state_page(state);

	assert_true(!state->boxes != !state->sheet);
	assert_in_range(page->cursor, 0,
			(state->boxes ? arrlenu(state->boxes) : arrlenu(state->sheet->lines)) - 1);
	assert_in_range(state->boxes ? state->boxes[page->cursor].depth : page->cursor,
			page->scroll, page->scroll + state->height - 1);
}

static void press_at_random(struct profile *profile, struct profile *old_profile, unsigned seed)
{
	AUTO_FD int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
	struct tui_config config = { nowhere, nowhere, view_functions,
				     .view_options.percent_limit = -1 };
	struct diff_options diff_options = { .names = { "old", "new" } };
	struct tui_state state;
	struct screen *screen;
	struct error err;

	setenv("TERM", "xterm", true);
	setenv("LC_ALL", seed % 2 ? "C.UTF-8" : "C", true);
	assert_int_equal(screen_open(nowhere, &screen, &err), 0);
	state_init(&state, &config);
	state.glyphs = screen_glyphs(screen);
	state_set_source(&state,
			 &(struct tui_source){ profile, old_profile, &diff_options, fetch_no_code,
					       .fetch_types = fetch_no_types });
	for (int i = 0; i < KEYS_PER_RUN; i++) {
		if (i % 20 == 0) {
			resize_term(1 + rand_r(&seed) % 30,
				    1 + rand_r(&seed) % (i % 40 ? 130 : 12));
			state.width = screen_width(screen);
			state.height = tui_body_height(screen);
			state_spoil(&state, STALE_LAYOUT + rand_r(&seed) % STALE_SELECTION);
		}
		state_settle(&state);
		assert_cursor_is_in_sight(&state);
		tui_draw(&state, screen);
		tui_press(&state, random_key(&seed));
	}
	state_clear(&state);
	screen_free(screen);
}

static void any_keys_on_stacks(UNUSED void **state)
{
	AUTO(profile) *old = random_profile(1, 60);
	AUTO(profile) *new = random_profile(2, 60);

	press_at_random(new, old, 1);
}

static void any_keys_on_code(UNUSED void **state)
{
	AUTO(toy) *toy = toy_new(&(struct toy_options){
		.first_trips = 5, .second_trips = 3, .rare_percent = 20, .samples = 50 });

	press_at_random(toy->profile, toy->profile, 2);
}

static void any_keys_on_nothing(UNUSED void **state)
{
	AUTO(profile) *empty = profile_new();

	press_at_random(empty, NULL, 3);
}

static void check_boxes(const struct call_nodes *tree, uint32_t zoom, size_t width)
{
	AUTO_ARRAY struct flame_cell_box *boxes = flame_cells(tree, zoom, width);
	double scale = (double)width / (double)tree->nodes[zoom].total.period;

	for (size_t i = tree->nodes[zoom].depth + 1; i < arrlenu(boxes); i++) {
		const struct flame_cell_box *box = &boxes[i];
		const struct call_node *node = &tree->nodes[box->node];
		const struct flame_cell_box *parent =
			&boxes[flame_cells_find(boxes, tree, node->parent)];

		assert_int_equal(parent->node, node->parent);
		assert_true(box->x >= parent->x &&
			    box->x + box->width <= parent->x + parent->width);
		assert_true(box[-1].depth < box->depth || box[-1].x + box[-1].width <= box->x);
		assert_true(fabs(box->width - (double)node->total.period * scale) <= 1);
	}
	for (uint32_t node = zoom; node < tree->nodes[zoom].end; node++) {
		if ((double)tree->nodes[node].total.period * scale > 1.01)
			assert_int_equal(boxes[flame_cells_find(boxes, tree, node)].node, node);
	}
}

static void flame_boxes_nest_and_are_to_scale(UNUSED void **state)
{
	AUTO(profile) *profile = random_profile(3, 300);
	AUTO(selection) *selection = fixture_select(profile, NULL);
	AUTO(call_tree) *calls = call_tree_new(selection, NULL);
	AUTO(call_nodes) *tree = call_nodes_new(calls);

	for (uint32_t zoom = 0; zoom < arrlenu(tree->nodes); zoom++)
		check_boxes(tree, zoom, 200 - zoom * 7 % 200);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_keys_on_stacks),
		cmocka_unit_test(any_keys_on_code),
		cmocka_unit_test(any_keys_on_nothing),
		cmocka_unit_test(flame_boxes_nest_and_are_to_scale),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
