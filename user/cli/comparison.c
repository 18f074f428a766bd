#include "cli/comparison.h"

#include <errno.h>
#include <sys/stat.h>

#include "analysis/words.h"
#include "base/log.h"
#include "segment/load.h"
#include "symbolize/code.h"

/* Going back to the binaries is slow, so it is done only if this much of a side has no code. */
#define MAX_PART_WITHOUT_CODE 0.05

void comparison_clear(struct comparison *comparison)
{
	diff_free(comparison->diff);
	for_each_side(side) {
		selection_free(comparison->selections[side]);
		profile_free(comparison->loaded[side]);
	}
}

static bool is_absent(const char *path)
{
	return access(path, F_OK) < 0 && errno == ENOENT;
}

static struct load_options how_to_load(const struct invocation *call)
{
	return (struct load_options){ .search = call->search, .settings.detail = DETAIL_CODE };
}

/* A file's name may itself hold a comma. */
static int load_runs(struct load_options *how, const char *list, struct profile **out,
		     struct error *err)
{
	AUTO_WORDS char **paths = access(list, F_OK) == 0 ? NULL : words_split(list);

	if (!paths)
		return profile_load(list, how, out, err);
	return profile_load_all((const char **)paths, arrlenu(paths), how, out, err);
}

/* The sides have most of their binaries in common: the kernel and the libraries, at least. */
static int load_sides(const struct invocation *call, const char *const names[SIDE_COUNT],
		      struct comparison *out, struct error *err)
{
	AUTO_LOAD_OPTIONS struct load_options how = how_to_load(call);

	for_each_side(side)
		if (load_runs(&how, names[side], &out->loaded[side], err) < 0)
			return -1;
	return 0;
}

static bool lacks_code(const struct profile *profile)
{
	size_t count = 0;

	array_for_each(sample, profile->samples) {
		const struct location *at =
			&profile->locations[profile->stacks[sample->stack].location];

		count += profile->objects[at->object].kind == OBJECT_FILE &&
			 !profile_code_at(profile, at->object, at->addr);
	}
	return (double)count > MAX_PART_WITHOUT_CODE * (double)arrlenu(profile->samples);
}

static int check_tree(const char *path, struct error *err)
{
	struct stat status;

	if (path && stat(path, &status) < 0)
		return error_from_errno(err, "cannot open the source tree %s", path);
	return path && !S_ISDIR(status.st_mode)
		       ? error_set(err, "the source tree %s is not a directory", path)
		       : 0;
}

static int compare(const struct invocation *call, struct comparison *comparison,
		   struct profile *new, const char *const names[SIDE_COUNT], struct error *err)
{
	struct profile *profiles[] = { comparison->loaded[OLD], new };
	struct diff_options options = call->options->diff.options;

	for_each_side(side) {
		options.names[side] = names[side];
		if (check_tree(options.source_dirs[side], err) < 0)
			return -1;
		if (lacks_code(profiles[side]))
			code_fetch(profiles[side], &call->search, NULL);
		if (selection_new(profiles[side], &call->options->filter,
				  &comparison->selections[side], err) < 0)
			return error_wrap(err, "%s", names[side]);
	}
	return diff_new(comparison->selections[OLD], comparison->selections[NEW], &options,
			&comparison->diff, err);
}

int comparison_of_files(const struct invocation *call, struct comparison *out, struct error *err)
{
	const struct diff_request *request = &call->options->diff;
	const char *names[] = { request->old_runs ?: DEFAULT_PROFILE ".old",
				request->new_runs ?: DEFAULT_PROFILE };

	if (!request->old_runs && is_absent(names[OLD]))
		return error_set(
			err,
			"there is no %s to compare with: record twice here, or give --diff OLD NEW",
			names[OLD]);
	if (load_sides(call, names, out, err) < 0)
		return -1;
	return compare(call, out, out->loaded[NEW], names, err);
}

int comparison_load_previous(const struct invocation *call, struct comparison *out,
			     struct error *err)
{
	const char *path = options_profile_path(call->options);
	AUTO_LOAD_OPTIONS struct load_options how = how_to_load(call);

	return is_absent(path) ? 0 : load_runs(&how, path, &out->loaded[OLD], err);
}

int comparison_with_recording(const struct invocation *call, struct comparison *comparison,
			      struct profile *recording, struct error *err)
{
	return compare(call, comparison, recording,
		       (const char *[]){ "the recording before", "this one" }, err);
}

int comparison_exit_status(const struct invocation *call, const struct comparison *comparison)
{
	const struct format *format = call->options->format;
	bool is_reported = format && (format->traits & FORMAT_FOR_PEOPLE);
	AUTO_FREE char *reason = NULL;

	if (!comparison->diff)
		return 0;
	array_for_each(warning, is_reported ? NULL : comparison->diff->warnings)
		log_note("warning: %s", *warning);
	if (!comparison->diff->options.has_gate)
		return 0;

	enum gate_result result = diff_gate(comparison->diff, &reason);
	if (!is_reported)
		log_line(result == GATE_PASSED ? LOG_NOTE : LOG_ERROR, "%s", reason);
	return result == GATE_FAILED ? EXIT_REGRESSION : 0;
}
