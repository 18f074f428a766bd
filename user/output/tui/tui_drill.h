/* Ways from what the cursor is on to a page about it, or to a filter for it. */
#pragma once

#include "output/tui/tui_motion.h"

/* Whichever way suits the page. */
tui_action drill_down;

tui_action drill_to_calls, drill_to_code, focus_on_function;
