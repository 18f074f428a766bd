/* The terminal: taking it and giving it back, its keys, its colours, and text clipped to fit. */
#pragma once

#include "base/error.h"
#include "output/table_layout.h"

/* Continues enum ink. */
enum screen_ink {
	INK_TAB = INK_BETTER + 1,
	INK_CURSOR,
	INK_MATCH,
	INK_KEY,
	INK_LIVE,
	INK_METER,
	INK_FLAME_OUTSIDE,
	INK_FLAME_USER, /* this and the next two each have FLAME_SHADES */
	FLAME_SHADES = 4,
	INK_FLAME_INLINED = INK_FLAME_USER + FLAME_SHADES,
	INK_FLAME_KERNEL = INK_FLAME_INLINED + FLAME_SHADES,
	INK_FLAME_CURSOR = INK_FLAME_KERNEL + FLAME_SHADES,
	INK_FLAME_MATCH,
	INK_COUNT,
};

enum {
	SCREEN_NO_KEY = -1,
	SCREEN_GONE = -2,
	SCREEN_RESIZED = -3,
};

struct screen;

int screen_open(int fd, struct screen **out, struct error *err);
void screen_free(struct screen *screen);

/* A byte, one of the KEY_ codes of curses, or one of the above. Never waits. */
int screen_key(const struct screen *screen);

size_t screen_width(const struct screen *screen);
size_t screen_height(const struct screen *screen);
const struct glyphs *screen_glyphs(const struct screen *screen);
bool screen_has_colour(const struct screen *screen);

/* A stretch of one line, which is written from left to right. */
struct brush {
	const struct screen *screen;
	size_t y, x, end_x;
};

struct brush screen_line(const struct screen *screen, size_t y);

/* Takes printable UTF-8, and leaves out what does not fit. `ink` is of either enum. */
void brush_write(struct brush *brush, const char *text, int ink);
void brush_fill(struct brush *brush, int ink);

static inline size_t brush_room(const struct brush *brush)
{
	return brush->end_x - MIN(brush->x, brush->end_x);
}

/* What is written between these two appears at once. */
void screen_erase(const struct screen *screen);
void screen_flush(const struct screen *screen);

/* Has the next flush write everything, in case another program has written too. */
void screen_distrust(const struct screen *screen);
