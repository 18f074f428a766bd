/* Made-up profiles, and their saved form taken apart so that a test can alter it. */
#pragma once

#include "base/file.h"
#include "profile/profile.h"

/* A valid profile with random values in every field of every table. Equal seeds give equal ones. */
struct profile *made_profile(unsigned seed, size_t sample_count);

/* Adds samples, and the stacks and branch records that they need. */
void made_profile_grow(struct profile *profile, unsigned *seed, size_t sample_count);

/* The name of the first table or field in which two profiles differ, or NULL. */
const char *made_difference(const struct profile *a, const struct profile *b);

/* All that a sample stands for, apart from its time, and without any id. To be freed. */
char *made_describe(const struct profile *profile, const struct sample *sample);

/* These give growable arrays of bytes. */
uint8_t *made_file(const struct profile *profile);

/* Each section of a file as its header and its decompressed bytes, whose size the header gives. */
uint8_t *made_unpack(const uint8_t *file);

/* The finished file, with good checksums, of whatever sections these are. */
uint8_t *made_pack(const uint8_t *sections, size_t size);

int made_read(const uint8_t *file, size_t size, struct profile **out, struct error *err);
