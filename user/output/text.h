/* The text report in a given style. output_text() takes the style from its stream. */
#pragma once

#include "output/output.h"
#include "output/table_layout.h"

struct text_style {
	size_t width;
	bool has_colour;
	const struct glyphs *glyphs;
};

/* From the terminal if the stream is one, and from COLUMNS, NO_COLOR, TERM and the locale. */
struct text_style text_style_of(FILE *out);

int text_write(const struct report *report, const struct text_style *style, FILE *out,
	       struct error *err);
