#include "segment/segment.h"

#include <string.h>

#include "segment/address_book.h"
#include "symbolize/access.h"
#include "symbolize/code.h"

enum {
	RECENT_THREADS = 64,
	RECENT_BRANCH_BITS = 11,

	/* The rows of closed objects will hardly be wanted again, so they need not wait for the
	 * rest. */
	MAX_SETTLED_OBJECTS = 2048,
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

/* How much of the recording lies before some moment. */
struct recording_mark {
	uint64_t duration_ns;
	uint64_t *losses; /* growable array, in the order of the capture's */
	uint64_t overflow_count;
};

struct segment {
	struct segment_settings settings;

	struct profile *profile;
	struct address_book *addresses;
	struct access_log *accesses; /* NULL unless types are wanted */
	uint32_t nowhere;	     /* the stack of samples without frames, or none */
	uint32_t settled_objects;
	struct recent recent[RECENT_THREADS];
	struct recent_branch recent_branches[1 << RECENT_BRANCH_BITS];

	/* These are of the whole recording, and pass from one segment to the next. */
	struct recording_mark start;
	bool has_origin; /* until then, samples hold their clock's own time */
	uint64_t origin_ns;
	uint64_t sample_count, overflow_count;
	size_t sample_rows, record_rows;
};

static void begin_tables(struct segment *segment)
{
	struct profile *profile = segment->profile = profile_new();

	segment->addresses = address_book_new(profile, &segment->settings);
	segment->accesses = segment->settings.with_types ? access_log_new(profile) : NULL;
	segment->nowhere = NO_ID;
	segment->settled_objects = 0;
}

/* The shortcuts know objects by their addresses, which later objects may have. */
static void forget_shortcuts(struct segment *segment)
{
	for (size_t i = 0; i < RECENT_THREADS; i++)
		arrfree(segment->recent[i].path);
	if (arrlenu(segment->profile->branches))
		memset(segment->recent_branches, 0, sizeof(segment->recent_branches));
}

/* Returns the profile. */
static struct profile *end_tables(struct segment *segment)
{
	forget_shortcuts(segment);
	access_log_free(segment->accesses);
	address_book_free(segment->addresses);
	profile_drop_index(segment->profile);
	return segment->profile;
}

struct segment *segment_new(const struct segment_settings *settings)
{
	struct segment *segment = NEW(struct segment);

	segment->settings = *settings;
	begin_tables(segment);
	return segment;
}

void segment_free(struct segment *segment)
{
	if (!segment)
		return;
	profile_free(end_tables(segment));
	arrfree(segment->start.losses);
	free(segment);
}

static uint32_t empty_stack(struct segment *segment)
{
	if (segment->nowhere == NO_ID)
		segment->nowhere = profile_add_stack(segment->profile, NO_ID,
						     address_book_nowhere(segment->addresses));
	return segment->nowhere;
}

static bool is_same_addr(const struct code_addr *a, const struct code_addr *b)
{
	return a->addr == b->addr && a->object == b->object;
}

static uint32_t stack_of(struct segment *segment, struct recent *recent,
			 const struct resolved_sample *sample)
{
	size_t depth = sample->depth, shared = 0, comparable = MIN(depth, arrlenu(recent->path));

	if (!depth)
		return empty_stack(segment);

	const struct code_addr *root = &sample->frames[depth - 1];
	while (shared < comparable && is_same_addr(&recent->path[shared].frame, root - shared))
		shared++;

	uint32_t stack = shared ? recent->path[shared - 1].stack : NO_ID;
	if (shared < depth)
		arrsetlen(recent->path, depth);
	for (size_t level = shared; level < depth; level++) {
		stack = profile_add_stack(segment->profile, stack,
					  address_book_locate(segment->addresses, root - level));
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

static const struct recent_branch *branch_of(struct segment *segment,
					     const struct resolved_branch *taken)
{
	uint32_t hash = idmap_hash(taken->from.addr * 31 + taken->to.addr);
	struct recent_branch *recent = &segment->recent_branches[hash >> (32 - RECENT_BRANCH_BITS)];

	if (is_same_addr(&recent->from, &taken->from) && is_same_addr(&recent->to, &taken->to) &&
	    recent->row.type == taken->type && recent->row.page_bits == taken->page_bits)
		return recent;

	*recent = (struct recent_branch){ .from = taken->from,
					  .to = taken->to,
					  .row = { .type = taken->type,
						   .page_bits = taken->page_bits } };
	recent->row.from = address_book_locate(segment->addresses, &taken->from);
	recent->row.to = address_book_locate(segment->addresses, &taken->to);
	recent->id = profile_add_branch(segment->profile, &recent->row);
	return recent;
}

static void add_records(struct segment *segment, const struct resolved_branch *taken, size_t count)
{
	size_t first = arraddnindex(segment->profile->branch_records, count);

	for (size_t i = 0; i < count; i++) {
		const struct recent_branch *branch = branch_of(segment, &taken[i]);

		address_book_add_heat(segment->addresses, branch->row.from, 1);
		address_book_add_heat(segment->addresses, branch->row.to, 1);
		segment->profile->branch_records[first + i] =
			(struct branch_record){ branch->id, taken[i].cycles, taken[i].flags };
	}
}

static uint64_t since(uint64_t origin_ns, uint64_t time_ns)
{
	return time_ns - MIN(origin_ns, time_ns);
}

void segment_add(struct segment *segment, const struct resolved_sample *resolved)
{
	struct profile *profile = segment->profile;
	const struct raw_sample *raw = &resolved->event->sample;
	struct recent *recent =
		&segment->recent[(uint32_t)resolved->event->task.tid % RECENT_THREADS];
	size_t record_count = MIN(resolved->branch_count, UINT16_MAX), count = raw->count ?: 1;

	if (segment->sample_rows == PROFILE_MAX_ROWS ||
	    segment->record_rows + record_count > PROFILE_MAX_ROWS) {
		segment->overflow_count += count;
		return;
	}

	struct sample sample = {
		.time_ns = since(segment->origin_ns, resolved->event->time_ns),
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
	sample.stack = stack_of(segment, recent, resolved);
	add_records(segment, resolved->branches, record_count);
	if (segment->accesses)
		sample.access = access_log_add(segment->accesses, resolved,
					       profile->stacks[sample.stack].location);
	arrput(profile->samples, sample);

	address_book_add_heat(segment->addresses, profile->stacks[sample.stack].location,
			      SAMPLE_HEAT);
	segment->sample_count += count;
	segment->sample_rows++;
	segment->record_rows += record_count;
}

static void set_origin(struct segment *segment, uint64_t origin_ns)
{
	array_for_each(sample, segment->profile->samples)
		sample->time_ns = since(origin_ns, sample->time_ns);
	segment->origin_ns = origin_ns;
	segment->has_origin = true;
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

static void set_events(struct profile *profile, const struct capture_info *info)
{
	arrclear(profile->events);
	array_for_each(event, info->events) {
		uint32_t name = profile_add_string(profile, event->name);

		arrput(profile->events, ((struct profile_event){ event->frequency_hz, event->period,
								 name, event->flags }));
	}
}

static void set_losses(struct segment *segment, const struct capture_info *info)
{
	const struct recording_mark *start = &segment->start;

	arrclear(segment->profile->losses);
	for (size_t i = 0; i < arrlenu(info->losses); i++) {
		uint64_t before = i < arrlenu(start->losses) ? start->losses[i] : 0;

		add_loss(segment->profile, info->losses[i].reason, info->losses[i].count - before);
	}
	add_loss(segment->profile, "the profile reached its limit on samples or branch records",
		 segment->overflow_count - start->overflow_count);
}

void segment_describe(struct segment *segment, const struct capture_info *info)
{
	struct profile *profile = segment->profile;
	struct run run = {
		.started_unix_ns = info->started_unix_ns,
		.duration_ns = since(segment->start.duration_ns, info->duration_ns),
		.command = profile_add_string(profile, info->command),
		.machine = info->machine,
		.method = info->method,
		.branch_source = info->branch_source,
		.ran_to_end = info->ran_to_end,
	};

	arrclear(profile->runs);
	arrput(profile->runs, run);
	set_events(profile, info);
	set_losses(segment, info);
	set_facts(profile, info);
	if (!segment->has_origin && info->start_ns)
		set_origin(segment, info->start_ns);
}

struct profile *segment_profile(const struct segment *segment)
{
	return segment->profile;
}

uint64_t segment_total_samples(const struct segment *segment)
{
	return segment->sample_count;
}

bool segment_is_full(const struct segment *segment)
{
	return segment->settled_objects >= MAX_SETTLED_OBJECTS ||
	       profile_size(segment->profile) + address_book_size(segment->addresses) >
		       segment->settings.max_bytes;
}

/* Types come first: what they load of the debug information serves lines too. */
void segment_settle(struct segment *segment, struct object *object)
{
	bool has_locations = address_book_knows(segment->addresses, object);

	if (has_locations)
		address_book_prepare(segment->addresses, object);
	if (segment->accesses)
		access_log_settle(segment->accesses, object);
	if (has_locations) {
		address_book_settle(segment->addresses, object);
		segment->settled_objects++;
		forget_shortcuts(segment);
	}
}

static void settle_all(struct segment *segment)
{
	address_book_prepare_all(segment->addresses);
	if (segment->accesses)
		access_log_resolve(segment->accesses);
	access_log_free(TAKE(segment->accesses));
	address_book_settle_all(segment->addresses);
}

/* A recording that does not say when it began does so with its first sample. */
static void start_at_first_sample(struct segment *segment)
{
	uint64_t first_ns = UINT64_MAX;

	array_for_each(sample, segment->profile->samples)
		first_ns = MIN(first_ns, sample->time_ns);
	set_origin(segment, first_ns);
}

static void mark_start(struct segment *segment, const struct capture_info *info)
{
	segment->start.duration_ns = info->duration_ns;
	segment->start.overflow_count = segment->overflow_count;
	arrclear(segment->start.losses);
	array_for_each(loss, info->losses)
		arrput(segment->start.losses, loss->count);
}

struct profile *segment_close(struct segment *segment, const struct capture_info *info)
{
	segment_describe(segment, info);
	if (!segment->has_origin && arrlenu(segment->profile->samples))
		start_at_first_sample(segment);
	settle_all(segment);

	struct profile *closed = end_tables(segment);
	mark_start(segment, info);
	begin_tables(segment);
	segment_describe(segment, info);
	return closed;
}
