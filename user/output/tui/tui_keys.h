/* What each key does to the state. The same table makes the help page. */
#pragma once

#include "output/tui/tui_state.h"

/* The state must be settled, and may be left stale. */
void tui_press(struct tui_state *state, int key);

tui_filler tui_add_help;
