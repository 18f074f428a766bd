/* Draws a settled state, and changes nothing in it. */
#pragma once

#include "output/tui/tui_screen.h"
#include "output/tui/tui_state.h"

/* The lines that the bars above and below leave for a page's contents. */
size_t tui_body_height(const struct screen *screen);

void tui_draw(const struct tui_state *state, const struct screen *screen);

/* Replaces the last line only, and needs no state. */
void tui_draw_busy(const struct screen *screen, const char *text);

/* A page's contents, from line `y` on. */
void tui_draw_body(const struct tui_state *state, const struct screen *screen, size_t y);
