#include "output/html/html_tracks.h"

#include "base/clock.h"

enum {
	MAX_TICKS = 1000,
	MIN_TICK_LIMIT = 100,
	SAMPLES_FOR_MAX_TICKS = 500000, /* more get longer ticks, so that more of them share rows */
};

enum node_flag {
	NODE_INLINED = 1,
	NODE_SAMPLED = 2,
};

struct track_encoder {
	uint64_t start_ns, tick_ns, tick_count; /* no ticks if times are unknown, or in a diff */
	uint8_t *bytes;
};

struct sample_row {
	uint32_t tick, thread;
	uint32_t leaf; /* counts only the nodes at which stacks end, which keeps gaps small */
	struct weight weight;
};

static void put_number(struct track_encoder *encoder, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		arrput(encoder->bytes, number | 0x80);
	arrput(encoder->bytes, number);
}

static void choose_ticks(struct track_encoder *encoder, struct flame *const *flames, size_t count)
{
	uint64_t first_ns = UINT64_MAX, last_ns = 0, tick_ns = NS_PER_MS, samples = 0;

	for (size_t i = 0; i < count && !flames[i]->diff; i++) {
		const struct selection *selection = flames[i]->sides[0].selection;

		samples += arrlenu(selection->samples);
		array_for_each(index, selection->samples) {
			first_ns = MIN(first_ns, selection->profile->samples[*index].time_ns);
			last_ns = MAX(last_ns, selection->profile->samples[*index].time_ns);
		}
	}
	if (first_ns >= last_ns)
		return;

	uint64_t limit = MAX(MIN_TICK_LIMIT, (uint64_t)MAX_TICKS * SAMPLES_FOR_MAX_TICKS /
						     MAX(samples, SAMPLES_FOR_MAX_TICKS));

	/* 1, 2, 5, 10 ms and so on. */
	for (int step = 0; last_ns / tick_ns - first_ns / tick_ns >= limit; step++)
		tick_ns = step % 3 == 1 ? tick_ns / 2 * 5 : tick_ns * 2;
	encoder->tick_ns = tick_ns;
	encoder->start_ns = rounddown(first_ns, tick_ns);
	encoder->tick_count = last_ns / tick_ns - first_ns / tick_ns + 1;
}

static int compare_rows(const void *left, const void *right)
{
	const struct sample_row *a = left, *b = right;

	return COMPARE(a->tick, b->tick) ?: COMPARE(a->thread, b->thread) ?: COMPARE(a->leaf, b->leaf);
}

static struct sample_row *rows_of(const struct track_encoder *encoder, const struct flame *flame,
				  const struct flame_side *side, const uint32_t *leaf_numbers)
{
	const struct selection *selection = side->selection;
	struct sample_row *rows = NULL;
	size_t kept = 0;

	for (size_t i = 0; i < arrlenu(selection->samples); i++) {
		const struct sample *sample = &selection->profile->samples[selection->samples[i]];
		struct sample_row row = { .thread = flame->diff ? 0 : sample->thread,
					  .leaf = leaf_numbers[side->leaves[i]] - 1,
					  .weight = { sample->count, sample->period } };

		if (encoder->tick_count)
			row.tick = (sample->time_ns - encoder->start_ns) / encoder->tick_ns;
		arrput(rows, row);
	}
	if (!rows)
		return NULL;
	array_sort(rows, compare_rows);
	for (size_t i = 1; i < arrlenu(rows); i++) {
		if (compare_rows(&rows[kept], &rows[i]) == 0)
			weight_merge(&rows[kept].weight, rows[i].weight);
		else
			rows[++kept] = rows[i];
	}
	arrsetlen(rows, kept + 1);
	return rows;
}

/* Taking this from each sample leaves only zeros where the period is fixed. */
static uint64_t least_period(const struct sample_row *rows)
{
	uint64_t least = UINT64_MAX;

	array_for_each(row, rows)
		least = MIN(least, row->weight.period / MAX(row->weight.samples, 1));
	return rows ? least : 0;
}

/* Column by column, since like values compress better together. */
static void put_rows(struct track_encoder *encoder, const struct sample_row *rows)
{
	uint64_t base_period = least_period(rows);

	put_number(encoder, arrlenu(rows));
	put_number(encoder, base_period);
	array_for_each(row, rows)
		put_number(encoder, row->tick - (row > rows ? row[-1].tick : 0));
	array_for_each(row, rows)
		put_number(encoder, row->thread);
	array_for_each(row, rows) {
		bool follows =
			row > rows && row->tick == row[-1].tick && row->thread == row[-1].thread;

		put_number(encoder, row->leaf - (follows ? row[-1].leaf : 0));
	}
	array_for_each(row, rows)
		put_number(encoder, row->weight.samples);
	array_for_each(row, rows)
		put_number(encoder, row->weight.period - row->weight.samples * base_period);
}

/* For each run, its number from 1 among those with which stacks end; else 0. */
static uint32_t *number_leaves(const struct flame *flame)
{
	uint32_t *numbers = xcalloc(arrlenu(flame->runs.items), sizeof(*numbers));
	uint32_t count = 0;

	for (int side = 0; side < flame->side_count; side++) {
		for (size_t i = 0; i < arrlenu(flame->sides[side].selection->samples); i++)
			numbers[flame->sides[side].leaves[i]] = 1;
	}
	for (size_t i = 0; i < arrlenu(flame->runs.items); i++)
		numbers[i] = numbers[i] ? ++count : 0;
	return numbers;
}

static void put_nodes(struct track_encoder *encoder, const struct flame *flame,
		      const uint32_t *leaf_numbers)
{
	const struct path_trie *nodes = &flame->nodes;

	put_number(encoder, nodes->count);
	for (uint32_t i = 0; i < nodes->count; i++)
		put_number(encoder, i ? i - path_trie_parent(nodes, i) : 0);
	for (uint32_t i = 0; i < nodes->count; i++)
		put_number(encoder, path_trie_label(nodes, i));
	array_for_each(run, flame->runs.items) {
		bool is_sampled = leaf_numbers[run - flame->runs.items];

		for (uint32_t i = run->first; i <= run->last; i++)
			put_number(encoder,
				   (path_trie_has_mark(nodes, i, PATH_INLINED) ? NODE_INLINED : 0) |
					   (is_sampled && i == run->last ? NODE_SAMPLED : 0));
	}
}

static void put_track(struct track_encoder *encoder, const struct flame *flame)
{
	AUTO_FREE uint32_t *leaf_numbers = number_leaves(flame);

	put_nodes(encoder, flame, leaf_numbers);
	for (int side = 0; side < flame->side_count; side++) {
		AUTO_ARRAY struct sample_row *rows =
			rows_of(encoder, flame, &flame->sides[side], leaf_numbers);

		put_rows(encoder, rows);
	}
}

static void describe_track(json_object *track, const struct flame *flame)
{
	json_object *names = json_put_array(track, "names");
	json_object *objects = json_put_array(track, "objects");
	json_object *kinds = json_put_array(track, "kinds");
	json_object *scales = json_put_array(track, "scales");

	json_object_object_add(track, "isWaiting", json_object_new_boolean(flame->is_waiting));
	json_put_text(track, "unit", flame->diff ? flame->diff->unit : NULL);
	array_for_each(label, flame->labels) {
		json_push_text(names, label->name);
		json_push_text(objects, label->object);
		json_push_count(kinds, label->kind);
	}
	for (int side = 0; side < flame->side_count; side++)
		json_object_array_add(scales, json_object_new_double(flame->sides[side].scale));
}

static void add_threads(json_object *threads, const struct profile *profile)
{
	array_for_each(thread, profile->threads) {
		json_object *item = json_push_object(threads);

		json_put_text(item, "comm", profile_string(profile, thread->comm));
		if (thread->tid != NO_ID)
			json_put_count(item, "tid", thread->tid);
	}
}

uint8_t *html_add_tracks(json_object *model, struct flame *const *flames, size_t count)
{
	json_object *tracks = json_put_array(model, "tracks");
	json_object *threads = json_put_array(model, "threads");
	struct track_encoder encoder = { 0 };

	choose_ticks(&encoder, flames, count);
	json_put_count(model, "startNs", encoder.start_ns);
	json_put_count(model, "tickNs", encoder.tick_ns);
	json_put_count(model, "tickCount", encoder.tick_count);
	if (!flames[0]->diff)
		add_threads(threads, flames[0]->sides[0].selection->profile);
	for (size_t i = 0; i < count; i++) {
		describe_track(json_push_object(tracks), flames[i]);
		put_track(&encoder, flames[i]);
	}
	return encoder.bytes;
}
