/* The page's tabs of finished tables: the views' own reports, with each cell as text shows it. */
#pragma once

#include "analysis/view.h"
#include "output/html/html_json.h"

/* Adds "headlines" and "notes". */
void html_add_lines(json_object *object, const struct report *report);

/* A tab for each view that has something to show, as output_html() describes. */
int html_add_view_tabs(json_object *tabs, const struct selection *selection, view_fn *asked,
		       const struct view_options *options, struct error *err);

/* A tab for each kind of table in a diff's report. */
void html_add_diff_tabs(json_object *tabs, const struct report *report);
