/*
 * Saves a recording while it is being made, one segment after another. It streams to NAME.partial,
 * which can be opened at any moment, and takes its name only once the recording has ended well.
 * What the file holds leaves memory. What cannot be written stays there, so a report is whole even
 * if the disk is full.
 *
 *	store_open()
 *	whenever store_wait_ms() is 0: store_flush() with the profile of the open segment
 *	whenever a segment is closed: store_add(), or for the last one store_finish()
 *	for a report: store_read_back()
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

/* Also mentions leftovers. What `config` points to must outlive the store. */
int store_open(const struct store_config *config, struct store **out, struct error *err);

/* If the store was not finished, its partial file stays only if that holds samples. */
void store_free(struct store *store);
DEFINE_AUTO(store)

/* How long until the next flush is due. */
int store_wait_ms(const struct store *store);

/* Writes what is new in the open segment, and takes the samples that were written out of it. */
void store_flush(struct store *store, struct profile *open);

/* Takes over the profile of that segment, now closed, and writes the rest of it. */
void store_add(struct store *store, struct profile *closed);

/*
 * The same for the last segment. Then it names the file, moving an earlier one to NAME.old. A
 * recording without samples replaces none.
 */
int store_finish(struct store *store, struct profile *last, struct error *err);

/* Whether store_finish() gave a file its name. */
bool store_is_saved(const struct store *store);

/* The whole recording, to be freed. Call it once, after store_finish(), even if that failed. */
int store_read_back(struct store *store, struct profile **out, struct error *err);

/* Puts a better profile of the same recording in the place of the saved one, if there is one. */
int store_replace(const struct store *store, const struct profile *whole, struct error *err);

/* Notes each partial file of this name that no running recorder is writing. */
void store_mention_leftovers(const char *path, const struct identity *user);

/* Saves a whole profile at once, moving an earlier file to NAME.old. */
int store_save(const struct profile *profile, const char *path, const struct identity *user,
	       struct error *err);
