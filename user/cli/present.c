#include "cli/present.h"

#include <errno.h>

#include "base/log.h"
#include "base/output_file.h"
#include "cli/browser.h"
#include "symbolize/access.h"
#include "symbolize/code.h"

int present_check(const struct invocation *call, struct error *err)
{
	array_for_each(request, call->options->exports) {
		AUTO(output_file) *file = NULL;

		if (output_file_open(request->path, call->user, &file, err) < 0)
			return -1;
	}
	return call->options->tui ? browser_check(err) : 0;
}

bool present_is_wanted(const struct options *options)
{
	return options->format || options->exports;
}

bool present_needs_code(const struct options *options)
{
	unsigned traits = options->format ? options->format->traits : 0;

	array_for_each(request, options->exports)
		traits |= request->format->traits;
	return (options->view->traits & VIEW_NEEDS_CODE) || (traits & FORMAT_NEEDS_CODE);
}

static enum detail view_detail(const struct options *options)
{
	const char *keys = options->view_options.sort_keys;
	unsigned traits = options->view->traits;

	if (traits & VIEW_NEEDS_LINES || view_sort_keys_need_lines(keys))
		return DETAIL_LINES;
	if (keys ? view_sort_keys_need_names(keys) : !(traits & VIEW_WITHOUT_NAMES))
		return DETAIL_FUNCTIONS;
	return options->filter.focus || options->filter.ignore ? DETAIL_FUNCTIONS : DETAIL_OBJECTS;
}

/* A format that is not a report shows stacks, whatever the view. */
static enum detail format_detail(const struct format *format)
{
	if (!format || format->write_report)
		return DETAIL_OBJECTS;
	return format->traits & FORMAT_NEEDS_LINES ? DETAIL_LINES : DETAIL_FUNCTIONS;
}

enum detail present_detail(const struct options *options)
{
	enum detail detail = MAX(view_detail(options), format_detail(options->format));

	if (present_needs_code(options))
		return DETAIL_CODE;
	array_for_each(request, options->exports)
		detail = MAX(detail, format_detail(request->format));
	return options->tui ? DETAIL_LINES : detail;
}

/* A reader that has seen enough, such as head, closes the pipe. */
static int unless_pipe_closed(int result, FILE *out)
{
	return result < 0 && ferror(out) && errno == EPIPE ? 0 : result;
}

/* One of these is shown. */
struct content {
	const struct selection *selection;
	const struct diff *diff;
};

static struct view_options shape_for(const struct invocation *call, const struct format *format,
				     const FILE *out)
{
	struct view_options shape = call->options->view_options;

	shape.user = call->user;
	shape.is_for_people = format->traits & FORMAT_FOR_PEOPLE;
	shape.with_source |= out == stdout;
	return shape;
}

static int write_profile(const struct invocation *call, const struct selection *selection,
			 const struct format *format, FILE *out, struct error *err)
{
	if (format->write_selection)
		return format->write_selection(selection, out, err);

	struct view_options shape = shape_for(call, format, out);
	AUTO(report) *report = report_new();

	if (format->write_page)
		return format->write_page(selection, call->options->view->add_tables, &shape, out,
					  err);
	view_summary(selection, report);
	if (out == stdout && shape.is_for_people)
		arrclear(report->notes); /* the profile's own, which go to standard error */
	if (call->options->view->add_tables(selection, &shape, report, err) < 0)
		return -1;
	return format->write_report(report, out, err);
}

/* Where only one table fits, the view chooses it. */
static unsigned diff_parts(const struct view *view, const struct format *format)
{
	if (!(format->traits & FORMAT_ONE_TABLE))
		return DIFF_ALL;
	if (view->traits & VIEW_NEEDS_BRANCHES)
		return DIFF_STREAMS;
	return view->traits & VIEW_NEEDS_CODE ? DIFF_BLOCKS : DIFF_FUNCTIONS;
}

static int write_diff(const struct invocation *call, const struct diff *diff,
		      const struct format *format, FILE *out, struct error *err)
{
	struct view_options shape = shape_for(call, format, out);
	AUTO(report) *report = report_new();

	if (format->write_diff)
		return format->write_diff(diff, &shape, out, err);
	if (view_diff(diff, diff_parts(call->options->view, format), &shape, report, err) < 0)
		return -1;
	return format->write_report(report, out, err);
}

static int write_format(const struct invocation *call, struct content content,
			const struct format *format, FILE *out, struct error *err)
{
	int result = content.diff ? write_diff(call, content.diff, format, out, err)
				  : write_profile(call, content.selection, format, out, err);

	return unless_pipe_closed(result, out);
}

static int export_to_file(const struct invocation *call, struct content content,
			  const struct export_request *request, struct error *err)
{
	AUTO(output_file) *file = NULL;

	if (output_file_open(request->path, call->user, &file, err) < 0)
		return -1;
	if (write_format(call, content, request->format, output_file_stream(file), err) < 0)
		return error_wrap(err, "%s", request->path);
	if (output_file_commit(file, EARLIER_REPLACED, err) < 0)
		return -1;
	log_note("wrote %s", request->path);
	return 0;
}

static int show(const struct invocation *call, struct content content, struct error *err)
{
	const struct options *options = call->options;

	/* The report comes first, so that a full disk does not cost it too. */
	if (options->format && write_format(call, content, options->format, stdout, err) < 0)
		return -1;
	array_for_each(request, options->exports)
		if (export_to_file(call, content, request, err) < 0)
			return -1;
	return 0;
}

const char *present_code_name(const struct options *options)
{
	return options->view->traits & VIEW_OF_FUNCTION ? options->view_options.subject : NULL;
}

int present(const struct invocation *call, struct profile *profile, struct error *err)
{
	const struct options *options = call->options;
	AUTO(selection) *selection = NULL;

	if (present_needs_code(options))
		code_fetch(profile, &call->search, present_code_name(options));
	if (options_need_types(options))
		access_fetch(profile, &call->search);
	if (selection_new(profile, &options->filter, &selection, err) < 0)
		return -1;

	int result = show(call, (struct content){ .selection = selection }, err);
	array_for_each(fact, profile->facts)
		if (!fact->name)
			log_note("%s", profile_string(profile, fact->value));
	return result;
}

int present_diff(const struct invocation *call, const struct diff *diff, struct error *err)
{
	return show(call, (struct content){ .diff = diff }, err);
}
