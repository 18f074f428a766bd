#include "analysis/code/listing.h"

#include <string.h>

#include "analysis/functions.h"

static void choose_frames(struct listings *listings, const char *name)
{
	const struct profile *profile = listings->profile;
	bool has_exact = false;

	for (uint32_t id = 0; name && id < arrlenu(profile->functions); id++)
		has_exact |= strcmp(function_name(profile, id), name) == 0;
	array_for_each(frame, profile->frames) {
		const char *own = function_name(profile, frame->function);
		uint32_t chosen = frame->caller == NO_ID ? NO_ID : listings->chosen[frame->caller];

		if (chosen == NO_ID &&
		    (!name || (has_exact ? strcmp(own, name) == 0 : strstr(own, name) != NULL)))
			chosen = frame->function;
		listings->chosen[frame - profile->frames] = chosen;
	}
}

/* The listing that holds a location, which is added if it is new; NULL if it was not asked for. */
static struct listing *listing_of(struct listings *listings, struct idmap *index, uint32_t location)
{
	const struct profile *profile = listings->profile;
	const struct location *at = &profile->locations[location];
	uint32_t chosen = listings->chosen[at->frame];

	if (chosen == NO_ID)
		return NULL;

	const struct code *code = instruction_code_at(profile, at->object, at->addr);
	uint32_t symbol = profile_outer_frame(profile, location)->function;
	bool is_loose =
		!code && profile->functions[symbol].is_unnamed && at->symbol_offset == NO_ID;
	uint64_t key = idmap_pair(arrlenu(profile->code) + symbol, chosen);

	if (code || is_loose)
		key = code ? idmap_pair(code - profile->code, chosen)
			   : idmap_pair(NO_ID, at->object);

	uint32_t *slot = idmap_slot(index, key);
	if (*slot == NO_ID) {
		*slot = arrlenu(listings->items);
		arrput(listings->items,
		       ((struct listing){ .code = code,
					  .function = symbol,
					  .is_loose = is_loose,
					  .inlined = chosen == symbol ? NO_ID : chosen }));
	}
	return &listings->items[*slot];
}

static int compare_listings(const void *left, const void *right, void *profile)
{
	const struct listing *a = left, *b = right;

	return COMPARE(b->weight.period, a->weight.period) ?: COMPARE(b->inlined, a->inlined) ?:
	       function_compare(profile, a->function, b->function) ?: COMPARE((uintptr_t)a->code, (uintptr_t)b->code);
}

struct listings *listings_new(const struct selection *selection, const char *name)
{
	const struct profile *profile = selection->profile;
	struct listings *listings = NEW(struct listings);
	AUTO_IDMAP struct idmap index = { 0 };

	listings->profile = profile;
	listings->weights = xcalloc(arrlenu(profile->locations), sizeof(*listings->weights));
	listings->chosen = xcalloc(arrlenu(profile->frames), sizeof(*listings->chosen));
	choose_frames(listings, name);
	array_for_each(id, selection->samples) {
		const struct sample *sample = &profile->samples[*id];
		uint32_t location = profile->stacks[sample->stack].location;
		struct listing *listing = listing_of(listings, &index, location);

		if (!listing)
			continue;
		if (!listings->weights[location].samples)
			arrput(listing->sampled, location);
		weight_add(&listings->weights[location], sample);
		weight_add(&listing->weight, sample);
	}
	for (size_t id = 0; name && id < arrlenu(profile->code); id++)
		for (uint32_t i = 0; i < profile->code[id].line_count; i++)
			listing_of(listings, &index,
				   profile->code_locations[profile->code[id].first_line + i]);
	array_sort_with(listings->items, compare_listings, profile);
	return listings;
}

void listings_free(struct listings *listings)
{
	if (!listings)
		return;
	array_for_each(listing, listings->items)
		arrfree(listing->sampled);
	arrfree(listings->items);
	free(listings->weights);
	free(listings->chosen);
	free(listings);
}

static int compare_addresses(const void *left, const void *right)
{
	const struct listed_instruction *a = left, *b = right;

	return COMPARE(a->instruction.addr, b->instruction.addr);
}

static struct listed_instruction *list_sampled(const struct listings *listings,
					       const struct listing *listing)
{
	struct listed_instruction *list = NULL;

	array_for_each(id, listing->sampled) {
		const struct location *at = &listings->profile->locations[*id];

		arrput(list, ((struct listed_instruction){
				     { .addr = at->addr }, listings->weights[*id], at->frame }));
	}
	array_sort(list, compare_addresses);
	return list;
}

struct listed_instruction *listing_instructions(const struct listings *listings,
						const struct listing *listing)
{
	struct listed_instruction *list = NULL;

	if (!listing->code)
		return list_sampled(listings, listing);

	AUTO_ARRAY struct instruction *all = instruction_list(listings->profile, listing->code);
	AUTO_ARRAY struct listed_instruction *sampled = list_sampled(listings, listing);
	size_t next = 0;

	array_for_each(instruction, all) {
		struct listed_instruction item = {
			.instruction = *instruction,
			.frame = profile_code_frame(listings->profile, listing->code,
						    instruction->addr),
		};

		for (; next < arrlenu(sampled) &&
		       sampled[next].instruction.addr < instruction->addr + instruction->length;
		     next++) {
			item.weight.samples += sampled[next].weight.samples;
			item.weight.period += sampled[next].weight.period;
		}
		if (listing->inlined == NO_ID || item.weight.samples ||
		    listings->chosen[item.frame] == listing->inlined)
			arrput(list, item);
	}
	return list;
}
