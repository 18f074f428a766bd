#include "output/tui/tui.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "output/tui/tui_draw.h"
#include "output/tui/tui_keys.h"

#define UPDATE_INTERVAL_NS NS_PER_SECOND
#define FIRST_UPDATES_NS (250 * NS_PER_MS) /* until there is something to see */

enum {
	REST_FACTOR = 9, /* updates come less often if they would take over a tenth of a CPU */
	KEY_REDRAW = '\f',
};

struct tui {
	struct tui_state state;
	struct screen *screen;
	uint64_t update_due_ns;
	off_t output_size;
};

int tui_open(const struct tui_config *config, struct tui **out, struct error *err)
{
	AUTO(tui) *tui = NEW(struct tui);

	state_init(&tui->state, config);
	if (screen_open(config->terminal_fd, &tui->screen, err) < 0)
		return -1;
	tui->state.glyphs = screen_glyphs(tui->screen);
	*out = TAKE(tui);
	return 0;
}

void tui_free(struct tui *tui)
{
	if (!tui)
		return;
	screen_free(tui->screen);
	state_clear(&tui->state);
	free(tui);
}

void tui_show(struct tui *tui, const struct tui_source *source)
{
	state_set_source(&tui->state, source);
}

void tui_say_busy(struct tui *tui, const char *text)
{
	tui_draw_busy(tui->screen, text);
}

int tui_fd(const struct tui *tui)
{
	return tui->state.config.terminal_fd;
}

bool tui_wants_stop(const struct tui *tui)
{
	return tui->state.wants_stop;
}

static void settle(struct tui *tui)
{
	struct tui_state *state = &tui->state;

	if (state->width != screen_width(tui->screen))
		state_spoil(state, STALE_LAYOUT);
	state->width = screen_width(tui->screen);
	state->height = tui_body_height(tui->screen);
	state_settle(state);
}

static bool update_if_due(struct tui *tui)
{
	struct tui_state *state = &tui->state;
	uint64_t now_ns = clock_now_ns(), cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	bool is_due = state->wants_update || now_ns >= tui->update_due_ns;

	if (!state->source.update || state->is_paused || !is_due)
		return false;
	state_update(state);
	settle(tui);

	/* One slow update may only have met a new binary, so the rest is bounded too. */
	uint64_t rest_ns = (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * REST_FACTOR;
	uint64_t usual_ns = state->source.profile->samples ? UPDATE_INTERVAL_NS : FIRST_UPDATES_NS;
	tui->update_due_ns = now_ns + MAX(usual_ns, MIN(rest_ns, 5 * UPDATE_INTERVAL_NS));
	return true;
}

static bool notice_output(struct tui *tui)
{
	struct tui_state *state = &tui->state;
	struct stat status;

	if (state->is_paused || fstat(state->config.output_fd, &status) < 0 ||
	    status.st_size == tui->output_size)
		return false;
	tui->output_size = status.st_size;
	state->has_new_output = true;
	if (state_page(state)->view->tab == TAB_OUTPUT)
		state_spoil(state, STALE_REPORT);
	return true;
}

static void press(struct tui *tui, int key)
{
	struct tui_state *state = &tui->state;

	settle(tui);
	if (key == KEY_REDRAW)
		screen_distrust(tui->screen);
	else if (key == SCREEN_GONE)
		state->wants_quit = true;
	else if (key != SCREEN_RESIZED)
		tui_press(state, key);
	if (state->staleness >= STALE_TREE &&
	    (state_page(state)->view->traits & (NEEDS_CODE | NEEDS_TYPES)))
		tui_say_busy(tui, "Reading code...");
}

bool tui_step(struct tui *tui)
{
	struct tui_state *state = &tui->state;
	bool has_output = notice_output(tui);
	bool has_changed = update_if_due(tui) || has_output || state->staleness > STALE_NOTHING;
	uint64_t draw_by_ns = clock_now_ns() + TUI_MAX_WAIT_MS * NS_PER_MS;

	/* Keys typed after a request to stop are for what comes of it. */
	for (int key; !state->wants_quit && !state->wants_stop && clock_now_ns() < draw_by_ns &&
		      (key = screen_key(tui->screen)) != SCREEN_NO_KEY;) {
		press(tui, key);
		has_changed = true;
	}
	if (has_changed && !state->wants_quit) {
		settle(tui);
		tui_draw(state, tui->screen);
	}
	return !state->wants_quit;
}
