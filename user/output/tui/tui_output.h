/* The end of the file that holds notes and a command's output, as lines that are safe to draw. */
#pragma once

#include "output/tui/tui_views.h"

/* To be freed; empty if there is none. */
char *tui_last_output_line(int fd);

tui_filler tui_add_output;
