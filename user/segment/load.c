#include "segment/load.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "capture/engine.h"
#include "capture/perf_data/perf_data.h"
#include "profile/merge.h"
#include "profile/validate.h"
#include "segment/segment.h"
#include "store/folded_input.h"
#include "store/format.h"

void load_options_clear(struct load_options *options)
{
	object_set_free(TAKE(options->objects));
}

static struct object_set *open_objects(const struct load_options *options)
{
	struct object_search search = options->search;

	search.expects_lines = options->settings.detail >= DETAIL_FUNCTIONS;
	search.skips_line_tables = options->settings.detail < DETAIL_LINES;
	return object_set_new(&search);
}

static int add_samples(struct segment *segment, const struct file_bytes *file,
		       struct object_set *objects, struct capture_info *info, struct error *err)
{
	AUTO(perf_data) *data = NULL;

	if (perf_data_open(file, objects, info, &data, err) < 0)
		return -1;

	AUTO(engine) *engine = engine_new(perf_data_source(data), objects);
	for (const struct resolved_sample *sample; (sample = engine_next(engine));)
		segment_add(segment, sample);
	return perf_data_finish(data, err);
}

static int read_perf_data(const struct file_bytes *file, struct load_options *options,
			  struct profile **out, struct error *err)
{
	AUTO(segment) *segment = segment_new(&options->settings);
	AUTO_CAPTURE_INFO struct capture_info info = { 0 };

	if (!options->objects)
		options->objects = open_objects(options);
	if (add_samples(segment, file, options->objects, &info, err) < 0)
		return -1;

	AUTO(profile) *profile = segment_close(segment, &info);
	if (profile_validate(profile, err) < 0)
		return error_wrap(err, "damaged");
	*out = TAKE(profile);
	return 0;
}

static int load_descriptor(int fd, struct file_bytes *file, struct error *err)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return error_from_errno(err, "cannot read");
	if (S_ISDIR(status.st_mode))
		return error_set(err, "it is a directory; name a profile in it");
	if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
		return error_set(err, "it is a terminal or device, not a file or pipe");
	return file_load(fd, file, err);
}

static int load_path(const char *path, const struct identity *user, struct file_bytes *file,
		     struct error *err)
{
	/* The invoker's own FUSE mount admits them, and not root. */
	bool is_closed_to_us = faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) < 0 && errno == EACCES;
	AS_IDENTITY(is_closed_to_us ? user : NULL, IDENTITY_WHOLE);
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return error_from_errno(err, "cannot open %s", path);
	return load_descriptor(fd, file, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

static int read_any(const struct file_bytes *file, struct load_options *options,
		    struct profile **out, struct error *err)
{
	if (!file->size)
		return error_set(err, "it is empty");
	if (format_has_magic(file))
		return format_read(file, out, err);
	if (perf_data_has_magic(file))
		return read_perf_data(file, options, out, err);
	if (folded_input_is_likely(file))
		return folded_input_read(file, out, err);
	return error_set(err, "it is not a saved profile, a perf.data file or folded stacks");
}

int profile_load(const char *path, struct load_options *options, struct profile **out,
		 struct error *err)
{
	AUTO_FILE_BYTES struct file_bytes file = { 0 };

	if (strcmp(path, "-") == 0) {
		path = "standard input";
		if (load_descriptor(STDIN_FILENO, &file, err) < 0)
			return error_wrap(err, "%s", path);
	} else if (load_path(path, options->search.user, &file, err) < 0) {
		return -1;
	}
	return read_any(&file, options, out, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

static int merge_files(struct profile *into, const char *const *paths, size_t count,
		       struct load_options *options, struct error *err)
{
	struct merge merge = merge_begin(into);

	for (size_t i = 0; i < count; i++) {
		AUTO(profile) *next = NULL;

		if (profile_load(paths[i], options, &next, err) < 0)
			return -1;
		merge_add(&merge, next);
	}
	return merge_end(&merge, err) < 0 ? error_wrap(err, "cannot merge these files") : 0;
}

int profile_load_all(const char *const *paths, size_t count, struct load_options *options,
		     struct profile **out, struct error *err)
{
	AUTO(profile) *sum = NULL;

	if (profile_load(paths[0], options, &sum, err) < 0 ||
	    (count > 1 && merge_files(sum, paths + 1, count - 1, options, err) < 0))
		return -1;
	*out = TAKE(sum);
	return 0;
}
