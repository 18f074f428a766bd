/*
 * The plain output formats. Each writes to a stream that the caller owns, flushes it, and fails if
 * anything could not be written, leaving the cause in errno too.
 */
#pragma once

#include <stdio.h>

#include "analysis/report.h"
#include "analysis/selection.h"

/* Renders any view. */
typedef int report_writer(const struct report *report, FILE *out, struct error *err);

/* Text takes its width and colour from the stream, if that is a terminal. */
report_writer output_text, output_json, output_csv;

/* Exports the samples themselves, whatever the view. */
typedef int selection_writer(const struct selection *selection, FILE *out, struct error *err);

selection_writer output_folded, output_pprof;

/* Shows a comparison in a way of its own. */
struct diff;
struct view_options;
typedef int diff_writer(const struct diff *diff, const struct view_options *options, FILE *out,
			struct error *err);

/* How each of them ends. */
int output_finish(FILE *out, struct error *err);
