/* Turns what binaries say of samples into rows of accesses and data types. */
#pragma once

#include "binary/data/data_finder.h"
#include "process/data_place.h"
#include "profile/profile.h"

/* What the event itself says, as memory-sampling hardware and page faults do. */
enum sampled_access {
	SAMPLED_NOTHING,
	SAMPLED_ACCESS,
	SAMPLED_STORE,
};

/* All that is known of a sample's access before debug information is read. Has no padding. */
struct access_query {
	struct object *object;	    /* of the sampled instruction; NULL if it is not at hand */
	struct object *data_object; /* that holds the global at data_addr; or NULL */
	uint64_t data_addr;
	struct register_clue clue;
	uint32_t location;
	uint16_t event;
	uint8_t region;	 /* enum memory_region */
	uint8_t sampled; /* enum sampled_access */
};

struct access_maker;

/* All the objects that it is given must be of one set. */
struct access_maker *access_maker_new(struct profile *profile);
void access_maker_free(struct access_maker *maker);
DEFINE_AUTO(access_maker)

struct data_finder *access_maker_finder(struct access_maker *maker, struct object *object);

/* Drops what it has read from an object that is about to be closed. */
void access_maker_forget(struct access_maker *maker, const struct object *object);

/* Fills in a row of accesses. After the last, profile_name_variables() must be called. */
void access_maker_answer(struct access_maker *maker, const struct access_query *query,
			 uint32_t row);
