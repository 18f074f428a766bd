/*
 * The part of a segment that knows objects. It gives each sampled address a location in the
 * profile, named at first from symbol tables alone. Settling an object does the slow work for its
 * locations: lines, inlined frames and code. After that the book needs the object no more.
 *
 * Locations belong to the profile's row for a file, not to the object that has it open. So a file
 * that is closed and later opened again adds no rows for the addresses that were seen before.
 */
#pragma once

#include "capture/resolver.h"
#include "profile/profile.h"
#include "segment/settings.h"

struct address_book;

/* Both must outlive the book. */
struct address_book *address_book_new(struct profile *profile,
				      const struct segment_settings *settings);
void address_book_free(struct address_book *book);

uint32_t address_book_locate(struct address_book *book, const struct code_addr *at);

/* The location of samples that have no frames. */
uint32_t address_book_nowhere(struct address_book *book);

/* The more heat a function's locations have, the more its code is worth saving. */
void address_book_add_heat(struct address_book *book, uint32_t location, uint64_t heat);

/* About how many bytes it takes besides the profile. */
size_t address_book_size(const struct address_book *book);

/* Whether an address in the object has been located since it was last settled. */
bool address_book_knows(const struct address_book *book, const struct object *object);

/*
 * Each pair works on one object that the book knows, or on all. Preparing lets objects use their
 * slow sources, so whatever else reads their debug information comes between the two steps. No
 * address may be located once all are prepared.
 */
void address_book_prepare(struct address_book *book, struct object *object);
void address_book_settle(struct address_book *book, struct object *object);
void address_book_prepare_all(struct address_book *book);
void address_book_settle_all(struct address_book *book);
