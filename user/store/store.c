#include "store/store.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/output_file.h"
#include "profile/merge.h"
#include "store/format.h"

/* With the time that samples take to reach us, a killed recorder loses under two seconds. */
#define FLUSH_INTERVAL_NS (800 * NS_PER_MS)

struct store {
	struct store_config config;
	struct output_file *file; /* NULL if the default name cannot be written */
	struct format_writer *writer;
	struct profile **closed; /* growable array of segments, from the writer's current one on */
	uint64_t due_ns;
	bool was_given_samples, holds_samples, has_failed, is_saved;
};

void store_mention_leftovers(const char *path, const struct identity *user)
{
	AUTO_ARRAY char **leftovers = output_file_leftovers(path, user);

	array_for_each(leftover, leftovers) {
		log_note(
			"%s is left from a recording that did not finish; read it with -i, or remove it",
			*leftover);
		free(*leftover);
	}
}

int store_open(const struct store_config *config, struct store **out, struct error *err)
{
	AUTO(store) *store = NEW(struct store);

	store->config = *config;
	store_mention_leftovers(config->path, config->user);
	if (output_file_open(config->path, config->user, &store->file, err) == 0)
		store->writer = format_writer_new(output_file_fd(store->file), config->user);
	else if (config->is_default_path)
		log_error("%s; this recording will not be saved (-o FILE.data saves it elsewhere)",
			  err->message);
	else
		return -1;
	*out = TAKE(store);
	return 0;
}

void store_free(struct store *store)
{
	if (!store)
		return;
	if (store->holds_samples && !store->is_saved)
		output_file_abandon(store->file);
	format_writer_free(store->writer);
	output_file_free(store->file);
	array_for_each(segment, store->closed)
		profile_free(*segment);
	arrfree(store->closed);
	free(store);
}

int store_wait_ms(const struct store *store)
{
	uint64_t now_ns = clock_now_ns();

	return howmany(store->due_ns - MIN(store->due_ns, now_ns), NS_PER_MS);
}

/* Each new try would encode the whole backlog, so after a failure the next is the last. */
static bool is_writing(const struct store *store)
{
	return store->file && !store->has_failed;
}

static void note_failure(struct store *store)
{
	log_note("cannot write %s: %s; the recording goes on in memory", store->config.path,
		 strerror(errno));
	store->has_failed = true;
}

void store_flush(struct store *store, struct profile *open)
{
	store->due_ns = clock_now_ns() + FLUSH_INTERVAL_NS;
	if (!is_writing(store))
		return;
	if (format_append(store->writer, open) < 0) {
		note_failure(store);
		return;
	}
	store->holds_samples |= arrlenu(open->samples) > 0;
	format_drop_samples(store->writer, open);
}

static void take_closed(struct store *store, struct profile *closed)
{
	store->was_given_samples |= store->holds_samples || arrlenu(closed->samples) > 0;
	arrput(store->closed, closed);
}

static int write_oldest(struct store *store)
{
	if (format_end_segment(store->writer, store->closed[0]) < 0)
		return -1;
	store->holds_samples |= arrlenu(store->closed[0]->samples) > 0;
	profile_free(store->closed[0]);
	arrdel(store->closed, 0);
	return 0;
}

void store_add(struct store *store, struct profile *closed)
{
	take_closed(store, closed);
	if (is_writing(store) && write_oldest(store) < 0)
		note_failure(store);
}

/* The last segment stays in memory, so an ordinary recording need not be read again in full. */
static int write_rest(struct store *store)
{
	while (arrlenu(store->closed) > 1) {
		if (write_oldest(store) < 0)
			return -1;
	}
	return format_finish(store->writer, store->closed[0]);
}

static int finish_file(struct store *store, struct error *err)
{
	if (write_rest(store) < 0)
		return error_from_errno(err, "cannot write %s", store->config.path);
	store->holds_samples = true;
	return output_file_commit(store->file, EARLIER_KEPT, err);
}

int store_finish(struct store *store, struct profile *last, struct error *err)
{
	take_closed(store, last);

	/* One without samples may well have failed, so it replaces nothing. */
	if (!store->file || (!store->was_given_samples && access(store->config.path, F_OK) == 0))
		return 0;
	store->is_saved = finish_file(store, err) == 0;
	if (store->is_saved)
		return 0;
	if (!store->holds_samples)
		return -1;

	AUTO_FREE char *cause = xstrdup(err->message);
	return error_set(err, "%s; what was written is in %s", cause,
			 output_file_abandon(store->file));
}

bool store_is_saved(const struct store *store)
{
	return store->is_saved;
}

static int read_file(struct store *store, struct profile **earlier, struct error *err)
{
	AS_IDENTITY(store->config.user, IDENTITY_WHOLE);

	return format_read_back(store->writer, store->closed[0], earlier, err);
}

static int merge_closed(struct store *store, struct profile *sum, struct error *err)
{
	struct merge merge = merge_begin(sum);

	array_for_each(segment, store->closed) {
		merge_add_segment(&merge, *segment);
		profile_free(TAKE(*segment));
	}
	return merge_end(&merge, err);
}

int store_read_back(struct store *store, struct profile **out, struct error *err)
{
	AUTO(profile) *sum = NULL;

	if (store->writer && read_file(store, &sum, err) < 0)
		return error_wrap(err, "cannot read the samples back from %s", store->config.path);
	format_writer_free(TAKE(store->writer));
	if (!sum) {
		sum = store->closed[0];
		arrdel(store->closed, 0);
	}
	if (arrlenu(store->closed) && merge_closed(store, sum, err) < 0)
		return error_wrap(err, "cannot merge the segments of the recording");
	*out = TAKE(sum);
	return 0;
}

static int write_whole(const struct profile *profile, const char *path, const struct identity *user,
		       enum earlier_file earlier, struct error *err)
{
	AUTO(output_file) *file = NULL;

	if (output_file_open(path, user, &file, err) < 0)
		return -1;

	AUTO(format_writer) *writer = format_writer_new(output_file_fd(file), user);
	if (format_finish(writer, profile) < 0)
		return error_from_errno(err, "cannot write %s", path);
	return output_file_commit(file, earlier, err);
}

/* Another recorder may have finished since, and moved our file to NAME.old. */
static bool still_has_name(const struct store *store)
{
	AS_IDENTITY(store->config.user, IDENTITY_WHOLE);
	struct stat ours, named;

	return fstat(output_file_fd(store->file), &ours) == 0 &&
	       stat(store->config.path, &named) == 0 && ours.st_dev == named.st_dev &&
	       ours.st_ino == named.st_ino;
}

int store_replace(const struct store *store, const struct profile *whole, struct error *err)
{
	if (!store->is_saved)
		return 0;
	if (!still_has_name(store))
		return error_set(err, "%s is no longer this recording", store->config.path);
	return write_whole(whole, store->config.path, store->config.user, EARLIER_REPLACED, err);
}

int store_save(const struct profile *profile, const char *path, const struct identity *user,
	       struct error *err)
{
	return write_whole(profile, path, user, EARLIER_KEPT, err);
}
