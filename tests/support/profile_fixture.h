/*
 * Small profiles for unit tests, from text with a sample on each line:
 *
 *	app;main;parse@app.c:12;^peek;libc.so`memcpy;kernel`page_fault count=3 time=20
 *
 * The first name is the thread's, and frames follow from the root. A frame is
 * [^][OBJECT`]NAME[@FILE:LINE], where ^ inlines it into the frame before, the object is "app"
 *unless given, and the object "kernel" is the kernel. Names may hold blanks.
 *
 * Settings, with their defaults: count=1, period=1000 for each of count, time=the line's number (in
 * ms), pid=100, tid=pid, cpu=0, end=0 (an enum stack_end), event=cpu-clock. The event "off-cpu" is
 * blocked time. Equal frames have equal addresses.
 */
#pragma once

#include "analysis/view.h"
#include "output/output.h"

struct profile *fixture_profile(const char *description);

/* Adds one more line's sample. The result is valid until the next is added. */
struct sample *fixture_add_sample(struct profile *profile, const char *line);

/* The first function of that name, which must exist. */
uint32_t fixture_function(const struct profile *profile, const char *name);

/* The filter may be NULL. */
struct selection *fixture_select(const struct profile *profile, const struct filter *filter);

/* A view without the summary. With NULL options, it has no subject and nothing is cut. */
struct report *fixture_view(const struct selection *selection, view_fn *view,
			    const struct view_options *options);

/* What an output writes, to be freed. */
char *fixture_render(const struct report *report, report_writer *write);
char *fixture_export(const struct selection *selection, selection_writer *write);

/* As text at a given width, in ASCII and without colour. */
char *fixture_text(const struct report *report, size_t width);

/* By their keys, which must exist. */
const struct table *fixture_table(const struct report *report, const char *key);
struct cell fixture_cell(const struct table *table, size_t row, const char *key);
struct cell fixture_field(const struct report *report, const char *key);
