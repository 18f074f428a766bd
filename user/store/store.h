/*
 * Saves a profile while it is being built. It streams to NAME.partial, which can be opened at any
 * moment, and takes its name only once the recording has ended well.
 *
 *	store_open()
 *	whenever store_wait_ms() is 0: builder_set_info(), store_flush()
 *	builder_finish(), store_finish(), and for a report store_read_back()
 */
#pragma once

#include "base/error.h"
#include "base/identity.h"
#include "profile/profile.h"

struct store_config {
	const char *path;
	bool is_default_path;	     /* if it cannot be written, say so and go on without a file */
	const struct identity *user; /* whose file it is; NULL: ours */
};

struct store;

/* Also mentions leftovers. The profile and what `config` points to must outlive the store. */
int store_open(const struct store_config *config, struct profile *profile, struct store **out,
	       struct error *err);

/* If the store was not finished, its partial file stays only if that holds samples. */
void store_free(struct store *store);
DEFINE_AUTO(store)

/* How long until the next flush is due. */
int store_wait_ms(const struct store *store);

/* Moves what is new to the file. If that fails it says so, and later samples stay in memory. */
void store_flush(struct store *store);

/*
 * Writes the rest and names the file, moving an earlier one to NAME.old. A recording without
 * samples replaces none. After a failure, store_read_back() still gives the whole profile.
 */
int store_finish(struct store *store, struct error *err);

/* Whether store_finish() gave a file its name. */
bool store_is_saved(const struct store *store);

/* Brings the samples that left memory back into the profile. No flush may follow. */
int store_read_back(struct store *store, struct error *err);

/* Notes each partial file of this name that no running recorder is writing. */
void store_mention_leftovers(const char *path, const struct identity *user);

/* Saves a whole profile at once, moving an earlier file to NAME.old. */
int store_save(const struct profile *profile, const char *path, const struct identity *user,
	       struct error *err);
