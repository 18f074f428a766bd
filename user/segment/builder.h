/*
 * Makes a profile from resolved samples. While they arrive, each new address is named from symbol
 * tables alone; builder_finish() does the slow work. The objects of the samples must live until
 * then.
 */
#pragma once

#include "capture/info.h"
#include "capture/resolver.h"
#include "profile/profile.h"

enum finish_step {
	FINISH_LINES = 1, /* source lines and inlined frames */
	FINISH_CODE = 2,  /* the code of hot functions and hashes of their source; implies lines */
	FINISH_ALL = FINISH_LINES | FINISH_CODE, /* for a profile that will be saved */
};

struct builder;

/* Fills `profile`, which must be new and must outlive the builder. */
struct builder *builder_new(struct profile *profile);
void builder_free(struct builder *builder);
DEFINE_AUTO(builder)

/* Before any sample: keeps what samples say of their data, and has builder_finish() resolve it. */
void builder_want_types(struct builder *builder);

/*
 * Before any sample, for a reader that shows no functions: an object's code will all go by the
 * object's name, and no symbols are read for it. No enum finish_step may be asked for.
 */
void builder_skip_names(struct builder *builder);

/* FINISH_CODE will take only functions whose names hold `name`, which is borrowed. NULL: all. */
void builder_limit_code(struct builder *builder, const char *name);

void builder_add(struct builder *builder, const struct resolved_sample *resolved);

/* Replaces the run, events, losses and facts. The profile is fit to read after each call. */
void builder_set_info(struct builder *builder, const struct capture_info *info);

/* For each of the profile's objects, its binary or NULL. Valid until the next sample. */
struct object *const *builder_binaries(const struct builder *builder);

/* Names a location afresh, adding its frames to `into`, whose objects are the profile's. */
struct location builder_locate(const struct builder *builder, const struct location *location,
			       bool with_lines, struct profile *into);

/* The samples taken so far, including any that have left memory. */
uint64_t builder_sample_count(const struct builder *builder);

/*
 * Takes the last info and runs a set of enum finish_step. Functions and frames get new ids. No
 * sample may follow.
 */
void builder_finish(struct builder *builder, const struct capture_info *info, unsigned steps);
