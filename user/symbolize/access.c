#include "symbolize/access.h"

#include "symbolize/access_maker.h"
#include "symbolize/reopen.h"

/* Each index and each address in a global array makes a row. Past this, those are left out. */
enum {
	MAX_DETAILED_ROWS = 1 << 18
};

/* Has no padding. */
struct logged_query {
	struct access_query query;
	uint64_t data_serial; /* a later object may lie at the address of the data's object */
};

struct access_log {
	struct profile *profile;
	struct access_maker *maker;
	struct intern *queries;	   /* of struct logged_query; an id is also a row of accesses */
	bool *is_answered;	   /* for each row */
	uint32_t **rows_by_object; /* by index in the object set: the rows that need it */
};

struct access_log *access_log_new(struct profile *profile)
{
	struct access_log *log = NEW(struct access_log);

	*log = (struct access_log){ profile, access_maker_new(profile), .queries = intern_new() };
	return log;
}

void access_log_free(struct access_log *log)
{
	if (!log)
		return;
	access_maker_free(log->maker);
	intern_free(log->queries);
	arrfree(log->is_answered);
	array_for_each(rows, log->rows_by_object)
		arrfree(*rows);
	arrfree(log->rows_by_object);
	free(log);
}

static uint32_t append_blank(struct profile *profile, uint32_t location)
{
	struct access blank = { .instruction = location, .type = NO_ID, .outcome = DATA_NO_BINARY };

	arrput(profile->accesses, blank);
	return arrlenu(profile->accesses) - 1;
}

/* A perf.data file's events are not known until its end, but it gives addresses, not registers. */
static uint64_t data_address(struct access_log *log, const struct resolved_sample *sample,
			     struct register_clue *clue)
{
	const struct raw_sample *raw = &sample->event->sample;

	if (raw->memory.addr || !raw->state || raw->event >= arrlenu(log->profile->events))
		return raw->memory.addr;
	return data_finder_read_registers(
		access_maker_finder(log->maker, sample->frames->object), sample->frames->addr,
		log->profile->events[raw->event].flags & EVENT_PRECISE, raw->state, clue);
}

static uint32_t **rows_that_need(struct access_log *log, const struct object *object)
{
	uint32_t index = object_info(object)->index;

	while (arrlenu(log->rows_by_object) <= index)
		arrput(log->rows_by_object, NULL);
	return &log->rows_by_object[index];
}

static uint32_t row_of_query(struct access_log *log, const struct access_query *query)
{
	const struct object *data_object = query->data_object;
	struct logged_query logged = { *query, data_object ? object_info(data_object)->serial : 0 };
	uint32_t row = intern_bytes(log->queries, &logged, sizeof(logged));

	if (row < arrlenu(log->is_answered))
		return row;
	arrput(log->is_answered, false);

	uint32_t **rows = rows_that_need(log, query->object);
	arrput(*rows, row);
	if (data_object && data_object != query->object) {
		rows = rows_that_need(log, data_object);
		arrput(*rows, row);
	}
	return append_blank(log->profile, query->location);
}

uint32_t access_log_add(struct access_log *log, const struct resolved_sample *sample,
			uint32_t location)
{
	const struct raw_sample *raw = &sample->event->sample;

	if (!sample->depth)
		return NO_ID;

	struct access_query query = { .object = sample->frames->object,
				      .location = location,
				      .event = raw->event,
				      .sampled = raw->memory.is_store ? SAMPLED_STORE
						 : raw->memory.addr   ? SAMPLED_ACCESS
								      : SAMPLED_NOTHING };
	uint64_t addr = data_address(log, sample, &query.clue);
	struct data_place place =
		addr ? data_place_find(sample->space, raw->state, addr) : (struct data_place){ 0 };

	query.region = place.region;
	if (intern_count(log->queries) < MAX_DETAILED_ROWS) {
		query.data_object = place.object;
		query.data_addr = place.object_addr;
	} else {
		query.clue.has_index = false;
		query.clue.index_bytes = 0;
	}
	return row_of_query(log, &query);
}

static bool is_on_cpu(const struct profile *profile, uint16_t event)
{
	return event < arrlenu(profile->events) && !(profile->events[event].flags & EVENT_OFF_CPU);
}

static void answer_once(struct access_log *log, uint32_t row)
{
	const struct logged_query *logged = (const void *)intern_get(log->queries, row);

	if (log->is_answered[row])
		return;
	log->is_answered[row] = true;
	if (is_on_cpu(log->profile, logged->query.event))
		access_maker_answer(log->maker, &logged->query, row);
	else
		log->profile->accesses[row].outcome = DATA_NONE;
}

void access_log_settle(struct access_log *log, const struct object *object)
{
	uint32_t **rows = rows_that_need(log, object);

	array_for_each(row, *rows)
		answer_once(log, *row);
	arrfree(*rows);
	access_maker_forget(log->maker, object);
}

void access_log_resolve(struct access_log *log)
{
	for (uint32_t row = 0; row < arrlenu(log->is_answered); row++)
		answer_once(log, row);
	profile_name_variables(log->profile);
}

/* For each object, whether its debug information has been read. To be freed. */
static bool *find_described(const struct profile *profile)
{
	bool *is_described = xcalloc(arrlenu(profile->objects), sizeof(*is_described));

	array_for_each(access, profile->accesses)
		is_described[profile->locations[access->instruction].object] |=
			access_shows_debug_info(access);
	return is_described;
}

struct fetch {
	struct profile *profile;
	struct object *const *binaries; /* or NULL */
	struct reopener *reopener;	/* or NULL */
	struct access_maker *maker;
	bool *is_described;
	struct idmap row_by_site; /* a location and an event */
};

static struct object *open_binary(const struct fetch *fetch, uint32_t object)
{
	return fetch->binaries ? fetch->binaries[object] : NULL;
}

static struct object *find_binary(const struct fetch *fetch, uint32_t object)
{
	struct object *binary = open_binary(fetch, object);

	if (binary && !object_info(binary)->is_stand_in)
		return binary;
	return fetch->reopener ? reopener_get(fetch->reopener, object) : NULL;
}

static uint32_t fetch_row(struct fetch *fetch, const struct sample *sample)
{
	struct profile *profile = fetch->profile;
	uint32_t location = profile->stacks[sample->stack].location;
	uint32_t object = profile->locations[location].object;

	if (sample->access != NO_ID) {
		enum data_outcome outcome = profile->accesses[sample->access].outcome;
		bool may_know_more = !fetch->is_described[object] || open_binary(fetch, object);

		if (outcome != DATA_NO_BINARY && (outcome != DATA_NO_DEBUG_INFO || !may_know_more))
			return sample->access;
	}

	uint32_t *row = idmap_slot(&fetch->row_by_site, idmap_pair(location, sample->event));
	if (*row == NO_ID) {
		struct access_query query = { .object = find_binary(fetch, object),
					      .location = location,
					      .event = sample->event };
		uint8_t kind = profile->objects[object].kind;

		*row = append_blank(profile, location);
		if (kind == OBJECT_JIT || kind == OBJECT_UNKNOWN)
			profile->accesses[*row].outcome = DATA_NO_CODE;
		else
			access_maker_answer(fetch->maker, &query, *row);
	}

	/* The earlier row may know more, from the sample's registers. */
	bool is_better = profile->accesses[*row].outcome != DATA_NO_DEBUG_INFO &&
			 profile->accesses[*row].outcome != DATA_NO_BINARY;
	return sample->access == NO_ID || is_better ||
			       profile->accesses[sample->access].outcome == DATA_NO_BINARY
		       ? *row
		       : sample->access;
}

void access_fetch_from(struct profile *profile, struct object *const *binaries,
		       const struct object_search *search)
{
	AUTO(reopener) *reopener = search ? reopener_new(profile, search) : NULL;
	AUTO(access_maker) *maker = access_maker_new(profile);
	AUTO_FREE bool *is_described = find_described(profile);
	struct fetch fetch = { profile, binaries, reopener, maker, .is_described = is_described };

	array_for_each(sample, profile->samples)
		if (is_on_cpu(profile, sample->event))
			sample->access = fetch_row(&fetch, sample);
	profile_name_variables(profile);
	idmap_clear(&fetch.row_by_site);
}

void access_fetch(struct profile *profile, const struct object_search *search)
{
	access_fetch_from(profile, NULL, search);
}
