/* The output formats that the command line offers. A new format is one more row. */
#pragma once

#include "output/html/html.h"

enum format_trait {
	FORMAT_FOR_PEOPLE = 1,	   /* tables are cut short by default */
	FORMAT_NEEDS_BRANCHES = 2, /* a recording for it takes branch records with every sample */
	FORMAT_NEEDS_CODE = 4,	   /* reads the machine code of hot functions */
	FORMAT_ONE_TABLE = 8,	   /* holds only one of a report's tables */
	FORMAT_NEEDS_LINES = 16,   /* holds source lines, though it reads no code */
};

struct format {
	const char *name;      /* for --format, or NULL */
	const char *extension; /* for -o, or NULL */
	unsigned traits;

	/* One of these. */
	report_writer *write_report;
	selection_writer *write_selection;
	page_writer *write_page;

	diff_writer *write_diff; /* with --diff, for a format that is not a report */
};

#define PROFILE_EXTENSION ".data"

const struct format *format_default(void);

/* Each fails with a list of the choices. */
int format_by_name(const char *name, const struct format **out, struct error *err);
int format_by_path(const char *path, const struct format **out, struct error *err);

bool path_has_extension(const char *path, const char *extension);
