/* Ways for the cursor to move on a settled page: a sheet, an outline or a flame graph. */
#pragma once

#include "output/tui/tui_state.h"

/* `direction` is 1 for down, right or onwards, and -1 for the opposite. */
typedef void tui_action(struct tui_state *state, int direction);

tui_action move_by_line, move_by_screen, move_to_end;

/* To a flame graph's next box; in an outline, opens or closes. */
tui_action move_sideways;

/* To the next table, or in code to the next hot instruction. */
tui_action move_to_landmark;

/* To the next match of the search; with direction 0, to the first that is no earlier than here. */
tui_action move_to_match;

/* In an outline, opens the way down through the heaviest children. */
tui_action open_hot_path;
