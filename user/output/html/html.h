/*
 * One page that works offline. Its markup, style and script are the files in page/, and its data
 * follows them, compressed.
 */
#pragma once

#include "analysis/view.h"
#include "output/output.h"

/* Shows every view that the profile has data for, and `asked`, which alone takes a subject. */
typedef int page_writer(const struct selection *selection, view_fn *asked,
			const struct view_options *options, FILE *out, struct error *err);

page_writer output_html;
diff_writer output_html_diff;
