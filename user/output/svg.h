/* A flame graph as a static picture, without script. */
#pragma once

#include "output/output.h"

/* Blocked time, if there is any, is a second graph below the first. */
selection_writer output_svg;

diff_writer output_svg_diff;
