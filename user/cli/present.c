#include "cli/present.h"

#include <errno.h>

#include "base/log.h"
#include "base/output_file.h"
#include "profile/access.h"
#include "profile/code.h"

int present_check(const struct invocation *call, struct error *err)
{
	array_for_each(request, call->options->exports) {
		AUTO(output_file) *file = NULL;

		if (output_file_open(request->path, call->user, &file, err) < 0)
			return -1;
	}
	return 0;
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

/* A reader that has seen enough, such as head, closes the pipe. */
static int unless_pipe_closed(int result, FILE *out)
{
	return result < 0 && ferror(out) && errno == EPIPE ? 0 : result;
}

static int write_format(const struct invocation *call, const struct selection *selection,
			const struct format *format, FILE *out, struct error *err)
{
	if (format->write_selection)
		return unless_pipe_closed(format->write_selection(selection, out, err), out);

	struct view_options shape = call->options->view_options;
	AUTO(report) *report = report_new();

	shape.user = call->user;
	shape.is_for_people = format->traits & FORMAT_FOR_PEOPLE;
	shape.with_source |= out == stdout;
	if (format->write_page)
		return format->write_page(selection, call->options->view->add_tables, &shape, out,
					  err);
	view_summary(selection, report);
	if (call->options->view->add_tables(selection, &shape, report, err) < 0)
		return -1;
	return unless_pipe_closed(format->write_report(report, out, err), out);
}

static int export_to_file(const struct invocation *call, const struct selection *selection,
			  const struct export_request *request, struct error *err)
{
	AUTO(output_file) *file = NULL;

	if (output_file_open(request->path, call->user, &file, err) < 0)
		return -1;
	if (write_format(call, selection, request->format, output_file_stream(file), err) < 0)
		return error_wrap(err, "%s", request->path);
	if (output_file_commit(file, EARLIER_REPLACED, err) < 0)
		return -1;
	log_note("wrote %s", request->path);
	return 0;
}

static void fetch_code(const struct invocation *call, struct profile *profile)
{
	const struct options *options = call->options;
	bool is_for_function = options->view->traits & VIEW_OF_FUNCTION;

	if (present_needs_code(options))
		code_fetch(profile, &call->search,
			   is_for_function ? options->view_options.subject : NULL);
}

int present(const struct invocation *call, struct profile *profile, struct error *err)
{
	const struct options *options = call->options;
	AUTO(selection) *selection = NULL;

	fetch_code(call, profile);
	if (options_need_types(options))
		access_fetch(profile, &call->search);
	if (selection_new(profile, &options->filter, &selection, err) < 0)
		return -1;

	/* The report comes first, so that a full disk does not cost it too. */
	if (options->format && write_format(call, selection, options->format, stdout, err) < 0)
		return -1;
	array_for_each(request, options->exports)
		if (export_to_file(call, selection, request, err) < 0)
			return -1;
	return 0;
}
