#include "cli/option_draft.h"

#include "base/log.h"

static int check_source(const struct option_draft *draft, struct error *err)
{
	const struct options *options = draft->options;
	const struct record_config *record = &options->record;

	if (!!record->pids + !!record->tids + !!record->cgroup_path + record->whole_system > 1)
		return error_set(err, "give only one of -p, -t, -a and --cgroup");
	if (options_record(options) && options->inputs)
		return error_set(err, "-i reads a file, so it cannot go with something to record");
	if (!options_record(options) && draft->recording_option)
		return error_set(err, "--%s is for recording: add -p PID, -a or -- COMMAND",
				 draft->recording_option);
	if (!options_record(options) && arrlenu(record->events) > 1)
		return error_set(err, "-e picks one of a file's events, so give it once");
	if (options_record(options) && options->symfs)
		return error_set(err, "--symfs is for reading perf.data, not for recording");
	return 0;
}

static int check_recording(const struct option_draft *draft, struct error *err)
{
	const struct options *options = draft->options;
	const struct record_config *record = &options->record;

	if (record->frequency_hz && record->period)
		return error_set(err, "give either -F or -c, not both");
	if (record->per_task && (record->whole_system || record->cgroup_path))
		return error_set(err, "--per-task cannot go with -a or --cgroup");
	if (options->as_root && !options->command)
		return error_set(err, "--as-root needs a command to run");
	if (draft->no_branch && record->branch_interval)
		return error_set(err, "--no-branch leaves out the records that this report needs");
	return 0;
}

static int check_view(const struct options *options, struct error *err)
{
	const struct view_options *shape = &options->view_options;
	const struct view *view = options->view;

	if ((shape->sort_keys || shape->hierarchy) && !(view->traits & VIEW_TAKES_SORT))
		return error_set(err, "--%s cannot go with --sort or --hierarchy",
				 view->option.name);
	if (options->diff.is_wanted && !(view->traits & VIEW_TAKES_DIFF))
		return error_set(err, "--%s cannot go with --diff", view->option.name);
	if (shape->sort_keys && view_check_sort_keys(shape->sort_keys, err) < 0)
		return -1;
	if (options->tui && options->format)
		return error_set(err, "--tui takes the terminal; export with -o, not --format");
	return filter_check(&options->filter, err);
}

static bool shows_diff(const struct format *format)
{
	return format->write_report || format->write_diff;
}

static int check_diff_formats(const struct options *options, struct error *err)
{
	if (options->format && !shows_diff(options->format))
		return error_set(err, "--format %s cannot show a comparison",
				 options->format->name);
	array_for_each(request, options->exports)
		if (!shows_diff(request->format))
			return error_set(err, "a %s file cannot show a comparison",
					 request->format->extension);
	return 0;
}

static int check_diff(const struct option_draft *draft, struct error *err)
{
	const struct options *options = draft->options;
	const struct diff_request *diff = &options->diff;

	if (!diff->is_wanted && draft->diff_option)
		return error_set(err, "--%s needs --diff", draft->diff_option);
	if (diff->old_runs && !diff->new_runs)
		return error_set(err, "--diff takes two files, OLD and NEW, or none");
	if (diff->old_runs && options_record(options))
		return error_set(err, "--diff compares two files or a new recording, not both");
	if (diff->is_wanted && options->inputs)
		return error_set(err, "name the files to compare as --diff OLD NEW, without -i");
	if (!diff->options.source_dirs[OLD] != !diff->options.source_dirs[NEW])
		return error_set(err, "give both --before and --after");
	if (diff->is_wanted && options->save_path && !options_record(options))
		return error_set(
			err,
			"a comparison cannot be saved as a profile; export it as .json or .html");
	return diff->is_wanted ? check_diff_formats(options, err) : 0;
}

static void imply_capture(struct options *options)
{
	if ((options->view->traits & VIEW_NEEDS_BRANCHES) ||
	    (options->format && (options->format->traits & FORMAT_NEEDS_BRANCHES)))
		options->record.branch_interval = 1;
	options->record.with_registers = options_need_types(options);
}

static void fill_in_defaults(const struct option_draft *draft)
{
	struct options *options = draft->options;
	struct record_config *record = &options->record;

	if (!record->branch_interval && !draft->no_branch)
		record->branch_interval = DEFAULT_BRANCH_INTERVAL;
	if (!options_record(options) && record->events)
		options->filter.event = record->events[0];
	if (!options->format && !draft->quiet && !options->tui)
		options->format = format_default();
	log_set_level(draft->quiet ? LOG_ERROR : draft->verbose ? LOG_DEBUG : LOG_NOTE);
}

int option_draft_settle(const struct option_draft *draft)
{
	struct options *options = draft->options;
	const struct view_options *shape = &options->view_options;
	struct error *err = draft->err;

	if (!options->view)
		options->view =
			shape->sort_keys || shape->hierarchy ? &sorted_view : &functions_view;
	imply_capture(options);

	if (draft->quiet && draft->verbose)
		return error_set(err, "give either -q or -v, not both");
	if (check_source(draft, err) < 0 || check_recording(draft, err) < 0 ||
	    check_view(options, err) < 0 || check_diff(draft, err) < 0)
		return -1;
	fill_in_defaults(draft);
	return 0;
}
