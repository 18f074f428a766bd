#include "store/store.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/output_file.h"
#include "store/format.h"

/* With the time that samples take to reach us, a killed recorder loses under two seconds. */
#define FLUSH_INTERVAL_NS (800 * NS_PER_MS)

struct store {
	struct store_config config;
	struct profile *profile;
	struct output_file *file; /* NULL if the default name cannot be written */
	struct format_writer *writer;
	uint64_t due_ns;
	bool holds_samples, has_failed, is_saved;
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

int store_open(const struct store_config *config, struct profile *profile, struct store **out,
	       struct error *err)
{
	AUTO(store) *store = NEW(struct store);

	store->config = *config;
	store->profile = profile;
	store_mention_leftovers(config->path, config->user);
	if (output_file_open(config->path, config->user, &store->file, err) == 0)
		store->writer = format_writer_new(output_file_fd(store->file));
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
	free(store);
}

int store_wait_ms(const struct store *store)
{
	uint64_t now_ns = clock_now_ns();

	return howmany(store->due_ns - MIN(store->due_ns, now_ns), NS_PER_MS);
}

void store_flush(struct store *store)
{
	store->due_ns = clock_now_ns() + FLUSH_INTERVAL_NS;

	/* Each new try would encode the whole backlog, so the next is left to store_finish(). */
	if (!store->file || store->has_failed)
		return;
	if (format_append(store->writer, store->profile) < 0) {
		log_note("cannot write %s: %s; the recording goes on in memory", store->config.path,
			 strerror(errno));
		store->has_failed = true;
		return;
	}
	store->holds_samples |= arrlenu(store->profile->samples) > 0;
	format_drop_samples(store->writer, store->profile);
}

static int finish_file(struct store *store, struct error *err)
{
	if (format_finish(store->writer, store->profile) < 0)
		return error_from_errno(err, "cannot write %s", store->config.path);
	store->holds_samples = true;
	return output_file_commit(store->file, EARLIER_KEPT, err);
}

int store_finish(struct store *store, struct error *err)
{
	bool is_empty = !store->holds_samples && !arrlenu(store->profile->samples);

	/* One without samples may well have failed, so it replaces nothing. */
	if (!store->file || (is_empty && access(store->config.path, F_OK) == 0))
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

int store_read_back(struct store *store, struct error *err)
{
	AS_IDENTITY(store->config.user, IDENTITY_WHOLE);

	if (store->writer && format_restore_samples(store->writer, store->profile, err) < 0)
		return error_wrap(err, "cannot read the samples back from %s", store->config.path);
	format_writer_free(TAKE(store->writer));
	return 0;
}

int store_save(const struct profile *profile, const char *path, const struct identity *user,
	       struct error *err)
{
	AUTO(output_file) *file = NULL;

	if (output_file_open(path, user, &file, err) < 0)
		return -1;

	AUTO(format_writer) *writer = format_writer_new(output_file_fd(file));
	if (format_finish(writer, profile) < 0)
		return error_from_errno(err, "cannot write %s", path);
	return output_file_commit(file, EARLIER_KEPT, err);
}
