/* The command line, parsed and checked. Strings are borrowed from argv; arrays are growable. */
#pragma once

#include "analysis/diff/diff.h"
#include "capture/live/recorder.h"
#include "cli/format_table.h"
#include "cli/view_table.h"

#define DEFAULT_PROFILE "bpfprof" PROFILE_EXTENSION

enum exit_status {
	EXIT_USAGE = 2,
	EXIT_REGRESSION = 3,

	/* With a command, as timeout(1) has them. */
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNAL_BASE = 128,
};

struct export_request {
	const char *path;
	const struct format *format;
};

struct diff_request {
	bool is_wanted;
	const char *old_runs, *new_runs; /* comma-separated files; both NULL or neither */
	struct diff_options options;
};

struct options {
	/* The source. Beside another target, a command only says how long to record. */
	char **command; /* ends in NULL, as argv does; NULL for none */
	struct record_config record;
	uint64_t delay_ns;
	uint64_t duration_ns; /* 0 for no limit */
	bool as_root;
	const char **inputs;
	const char *symfs;

	const struct view *view;
	struct view_options view_options;
	struct filter filter;
	struct diff_request diff;
	bool tui;
	bool doctor;

	const struct format *format; /* for standard output; NULL if nothing goes there */
	const char *save_path;	     /* the -o file that is a profile, or NULL */
	struct export_request *exports;
};

/* Sets the log level too. Exits after --help, --version or an unknown option. */
int options_parse(int argc, char **argv, struct options *out, struct error *err);
void options_clear(struct options *options);
#define AUTO_OPTIONS __attribute__((cleanup(options_clear)))

/* Whether -p, -t, -a or --cgroup names something that is already running. */
static inline bool options_attach(const struct options *options)
{
	const struct record_config *record = &options->record;

	return record->pids || record->tids || record->cgroup_path || record->whole_system;
}

static inline bool options_record(const struct options *options)
{
	return options->command || options_attach(options);
}

/* Where a recording is saved. */
static inline const char *options_profile_path(const struct options *options)
{
	return options->save_path ?: DEFAULT_PROFILE;
}

static inline bool options_need_types(const struct options *options)
{
	return (options->view->traits & VIEW_NEEDS_TYPES) ||
	       view_sort_keys_need_types(options->view_options.sort_keys);
}
