/* The text of source lines as they were when the profiled code was built, and never another. */
#pragma once

#include "base/identity.h"
#include "profile/profile.h"

enum source_state {
	SOURCE_UNCHANGED,
	SOURCE_CHANGED,	  /* no line of the file reads as this one did */
	SOURCE_UNCHECKED, /* the profile has no hash for the line */
	SOURCE_MISSING,
	SOURCE_STATE_COUNT,
};

struct source_text;

/* Opens files, when first needed, with the user's rights. */
struct source_text *source_text_new(const struct profile *profile, const struct identity *user);
void source_text_free(struct source_text *text);
DEFINE_AUTO(source_text)

/*
 * Sets `out` to a frame's line, without its indentation, if that is unchanged, even where edits
 * have moved it; else to NULL. The text is printable, and valid until the next call.
 */
enum source_state source_text_line(struct source_text *text, const struct frame *frame,
				   const char **out);
