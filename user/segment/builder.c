#include "segment/builder.h"

#include <string.h>

#include "symbolize/access.h"
#include "symbolize/code.h"
#include "symbolize/locate.h"

enum {
	RECENT_THREADS = 64,
	RECENT_BRANCH_BITS = 11,
};

/* One frame of a stack that was seen, and the node that it led to. */
struct stack_step {
	struct code_addr frame;
	uint32_t stack;
};

/* A thread's last sample, with which its next shares most frames. Threads may share a slot. */
struct recent {
	struct stack_step *path; /* root first */
	uint32_t thread;
};

/* Records repeat a few branches, and finding one here spares three look-ups. */
struct recent_branch {
	struct code_addr from, to;
	struct branch row;
	uint32_t id;
};

struct seen_object {
	uint32_t id; /* objects; or none, if no sample has named it */
	struct idmap locations;
};

struct builder {
	struct profile *profile;
	struct seen_object *seen;    /* by index in the object set */
	struct object **binaries;    /* for each of the profile's objects; NULL for `nowhere` */
	uint64_t *heat;		     /* for each location */
	struct access_log *accesses; /* NULL unless types are wanted */
	const char *code_name;	     /* or NULL */
	bool skips_names;
	struct recent recent[RECENT_THREADS];
	struct recent_branch recent_branches[1 << RECENT_BRANCH_BITS];
	uint32_t nowhere; /* the stack of samples without frames, or none */

	bool has_origin; /* until then, samples hold their clock's own time */
	uint64_t origin_ns;
	uint64_t sample_count, overflow_count;
	size_t sample_rows, record_rows; /* including those that have left memory */
};

struct builder *builder_new(struct profile *profile)
{
	struct builder *builder = NEW(struct builder);

	builder->profile = profile;
	builder->nowhere = NO_ID;
	return builder;
}

void builder_want_types(struct builder *builder)
{
	builder->accesses = access_log_new(builder->profile);
}

void builder_skip_names(struct builder *builder)
{
	builder->skips_names = true;
}

void builder_limit_code(struct builder *builder, const char *name)
{
	builder->code_name = name;
}

static void free_caches(struct builder *builder)
{
	array_for_each(seen, builder->seen)
		idmap_clear(&seen->locations);
	arrfree(builder->seen);
	for (size_t i = 0; i < RECENT_THREADS; i++)
		arrfree(builder->recent[i].path);
}

void builder_free(struct builder *builder)
{
	if (!builder)
		return;
	free_caches(builder);
	access_log_free(builder->accesses);
	arrfree(builder->binaries);
	arrfree(builder->heat);
	free(builder);
}

/* Two binaries that are described alike, such as two JITs, still get a row each. */
static uint32_t append_object(struct builder *builder, struct object *binary,
			      struct profile_object row)
{
	arrput(builder->binaries, binary);
	arrput(builder->profile->objects, row);
	return arrlenu(builder->binaries) - 1;
}

static uint32_t append_location(struct builder *builder, const struct place *place)
{
	struct location location = locate_frames(builder->profile, place, NULL, 0);

	arrput(builder->profile->locations, location);
	arrput(builder->heat, 0);
	return arrlenu(builder->heat) - 1;
}

static struct place place_nameless(const struct profile *profile, uint32_t object, uint64_t addr)
{
	return (struct place){ .addr = addr,
			       .function = { profile->objects[object].name, object,
					     .is_unnamed = true },
			       .symbol_offset = NO_ID };
}

static uint32_t location_of(struct builder *builder, const struct code_addr *at)
{
	uint32_t index = object_info(at->object)->index;

	while (arrlenu(builder->seen) <= index)
		arrput(builder->seen, ((struct seen_object){ .id = NO_ID }));

	struct seen_object *seen = &builder->seen[index];
	uint32_t *location = idmap_slot(&seen->locations, at->addr);
	if (*location != NO_ID)
		return *location;

	if (seen->id == NO_ID)
		seen->id = append_object(builder, at->object,
					 locate_object(builder->profile, at->object));
	struct place place =
		builder->skips_names
			? place_nameless(builder->profile, seen->id, at->addr)
			: locate_symbol(builder->profile, seen->id, at->object, at->addr);
	return *location = append_location(builder, &place);
}

static uint32_t empty_stack(struct builder *builder)
{
	if (builder->nowhere == NO_ID) {
		uint32_t name = profile_add_string(builder->profile, UNKNOWN_NAME);
		struct profile_object row = { .name = name, .path = name, .kind = OBJECT_UNKNOWN };
		struct place place =
			place_nameless(builder->profile, append_object(builder, NULL, row), 0);

		builder->nowhere = profile_add_stack(builder->profile, NO_ID,
						     append_location(builder, &place));
	}
	return builder->nowhere;
}

static bool is_same_addr(const struct code_addr *a, const struct code_addr *b)
{
	return a->addr == b->addr && a->object == b->object;
}

static uint32_t stack_of(struct builder *builder, struct recent *recent,
			 const struct resolved_sample *sample)
{
	size_t depth = sample->depth, shared = 0, comparable = MIN(depth, arrlenu(recent->path));

	if (!depth)
		return empty_stack(builder);

	const struct code_addr *root = &sample->frames[depth - 1];
	while (shared < comparable && is_same_addr(&recent->path[shared].frame, root - shared))
		shared++;

	uint32_t stack = shared ? recent->path[shared - 1].stack : NO_ID;
	if (shared < depth)
		arrsetlen(recent->path, depth);
	for (size_t level = shared; level < depth; level++) {
		stack = profile_add_stack(builder->profile, stack,
					  location_of(builder, root - level));
		recent->path[level] = (struct stack_step){ *(root - level), stack };
	}
	return stack;
}

static uint32_t thread_of(struct profile *profile, struct recent *recent,
			  const struct resolved_sample *sample)
{
	struct thread thread = { sample->event->task.pid, sample->event->task.tid, 0 };

	if (recent->thread < arrlenu(profile->threads)) {
		const struct thread *last = &profile->threads[recent->thread];

		if (last->pid == thread.pid && last->tid == thread.tid &&
		    strcmp(profile_string(profile, last->comm), sample->comm ?: "") == 0)
			return recent->thread;
	}
	thread.comm = profile_add_string(profile, sample->comm);
	return recent->thread = profile_add_thread(profile, &thread);
}

static const struct recent_branch *branch_of(struct builder *builder,
					     const struct resolved_branch *taken)
{
	uint32_t hash = idmap_hash(taken->from.addr * 31 + taken->to.addr);
	struct recent_branch *recent = &builder->recent_branches[hash >> (32 - RECENT_BRANCH_BITS)];

	if (is_same_addr(&recent->from, &taken->from) && is_same_addr(&recent->to, &taken->to) &&
	    recent->row.type == taken->type && recent->row.page_bits == taken->page_bits)
		return recent;

	*recent = (struct recent_branch){ .from = taken->from,
					  .to = taken->to,
					  .row = { .type = taken->type,
						   .page_bits = taken->page_bits } };
	recent->row.from = location_of(builder, &taken->from);
	recent->row.to = location_of(builder, &taken->to);
	recent->id = profile_add_branch(builder->profile, &recent->row);
	return recent;
}

static void add_records(struct builder *builder, const struct resolved_branch *taken, size_t count)
{
	size_t first = arraddnindex(builder->profile->branch_records, count);

	for (size_t i = 0; i < count; i++) {
		const struct recent_branch *branch = branch_of(builder, &taken[i]);

		builder->heat[branch->row.from]++;
		builder->heat[branch->row.to]++;
		builder->profile->branch_records[first + i] =
			(struct branch_record){ branch->id, taken[i].cycles, taken[i].flags };
	}
}

static uint64_t since(uint64_t origin_ns, uint64_t time_ns)
{
	return time_ns - MIN(origin_ns, time_ns);
}

void builder_add(struct builder *builder, const struct resolved_sample *resolved)
{
	struct profile *profile = builder->profile;
	const struct raw_sample *raw = &resolved->event->sample;
	struct recent *recent =
		&builder->recent[(uint32_t)resolved->event->task.tid % RECENT_THREADS];
	size_t record_count = MIN(resolved->branch_count, UINT16_MAX), count = raw->count ?: 1;

	if (builder->sample_rows == PROFILE_MAX_ROWS ||
	    builder->record_rows + record_count > PROFILE_MAX_ROWS) {
		builder->overflow_count += count;
		return;
	}

	struct sample sample = {
		.time_ns = since(builder->origin_ns, resolved->event->time_ns),
		.period = raw->period,
		.count = count,
		.first_record = arrlenu(profile->branch_records),
		.record_count = record_count,
		.access = NO_ID,
		.latency = raw->memory.latency,
		.cpu = raw->cpu,
		.event = raw->event,
		.end = resolved->end,
		.trace_end = raw->trace_end,
		.trace_tail = raw->trace_tail,
		.flags = raw->unwound_in_kernel ? SAMPLE_UNWOUND_IN_KERNEL : 0,
	};
	sample.thread = thread_of(profile, recent, resolved);
	sample.stack = stack_of(builder, recent, resolved);
	add_records(builder, resolved->branches, record_count);
	if (builder->accesses)
		sample.access = access_log_add(builder->accesses, resolved,
					       profile->stacks[sample.stack].location);
	arrput(profile->samples, sample);

	builder->heat[profile->stacks[sample.stack].location] += SAMPLE_HEAT;
	builder->sample_count += count;
	builder->sample_rows++;
	builder->record_rows += record_count;
}

uint64_t builder_sample_count(const struct builder *builder)
{
	return builder->sample_count;
}

static void set_origin(struct builder *builder, uint64_t origin_ns)
{
	array_for_each(sample, builder->profile->samples)
		sample->time_ns = since(origin_ns, sample->time_ns);
	builder->origin_ns = origin_ns;
	builder->has_origin = true;
}

static void add_loss(struct profile *profile, const char *reason, uint64_t count)
{
	if (count)
		arrput(profile->losses,
		       ((struct loss){ count, profile_add_string(profile, reason) }));
}

static void set_facts(struct profile *profile, const struct capture_info *info)
{
	arrclear(profile->facts);
	array_for_each(fact, info->facts) {
		struct fact row = { .name = profile_add_string(profile, fact->name) };

		row.value = profile_add_string(profile, fact->value);
		arrput(profile->facts, row);
	}
	array_for_each(note, info->notes)
		profile_add_note(profile, *note);
}

void builder_set_info(struct builder *builder, const struct capture_info *info)
{
	struct profile *profile = builder->profile;
	struct run run = {
		.started_unix_ns = info->started_unix_ns,
		.duration_ns = info->duration_ns,
		.command = profile_add_string(profile, info->command),
		.machine = info->machine,
		.method = info->method,
		.branch_source = info->branch_source,
		.ran_to_end = info->ran_to_end,
	};

	arrclear(profile->runs);
	arrput(profile->runs, run);
	arrclear(profile->events);
	array_for_each(event, info->events) {
		uint32_t name = profile_add_string(profile, event->name);

		arrput(profile->events, ((struct profile_event){ event->frequency_hz, event->period,
								 name, event->flags }));
	}
	arrclear(profile->losses);
	array_for_each(loss, info->losses)
		add_loss(profile, loss->reason, loss->count);
	add_loss(profile, "the profile reached its limit on samples or branch records",
		 builder->overflow_count);
	set_facts(profile, info);
	if (!builder->has_origin && info->start_ns)
		set_origin(builder, info->start_ns);
}

struct object *const *builder_binaries(const struct builder *builder)
{
	return builder->binaries;
}

struct location builder_locate(const struct builder *builder, const struct location *location,
			       bool with_lines, struct profile *into)
{
	struct object *binary = builder->binaries[location->object];
	struct place place = binary ? locate_symbol(into, location->object, binary, location->addr)
				    : place_nameless(into, location->object, 0);
	struct source_frame source[MAX_INLINE_DEPTH];
	size_t depth = binary && with_lines ? object_source(binary, location->addr, source) : 0;

	return locate_frames(into, &place, source, depth);
}

/* Names may have improved. Making functions and frames anew leaves none that is no longer used. */
static void refine_locations(struct builder *builder, bool with_lines)
{
	struct profile *profile = builder->profile;

	arrclear(profile->functions);
	arrclear(profile->frames);
	profile_drop_index(profile);
	array_for_each(location, profile->locations)
		*location = builder_locate(builder, location, with_lines, profile);
}

void builder_finish(struct builder *builder, const struct capture_info *info, unsigned steps)
{
	struct profile *profile = builder->profile;

	builder_set_info(builder, info);
	if (!builder->has_origin) {
		uint64_t first_ns = UINT64_MAX;

		array_for_each(sample, profile->samples)
			first_ns = MIN(first_ns, sample->time_ns);
		set_origin(builder, first_ns);
	}

	/* Debug information is about to take memory, so give back what only new samples needed. */
	free_caches(builder);
	profile_drop_index(profile);
	array_for_each(binary, builder->binaries) {
		if (*binary && (builder->accesses || !builder->skips_names))
			object_finish(*binary);
	}

	/* Types come first: what they load of the debug information serves lines too. */
	if (builder->accesses)
		access_log_resolve(builder->accesses);
	access_log_free(TAKE(builder->accesses));
	if (!builder->skips_names)
		refine_locations(builder, steps & (FINISH_LINES | FINISH_CODE));
	if (steps & FINISH_CODE && builder->code_name)
		code_fetch_from(profile, builder->binaries, builder->code_name);
	else if (steps & FINISH_CODE)
		code_save_hot(profile, builder->binaries, builder->heat);
	profile_drop_index(profile);
}
