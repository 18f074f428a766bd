/*
 * Pairs functions in passes, the surest first. A pass sees only what is still unpaired, so code is
 * decoded only where names and addresses do not settle it.
 */
#include <ctype.h>
#include <string.h>
#include <xxhash.h>

#include "analysis/diff/diff_steps.h"
#include "analysis/diff/likeness.h"
#include "analysis/diff/shape.h"
#include "analysis/functions.h"

#define MIN_LIKENESS 0.5

struct member {
	const struct code *code; /* or NULL */
	double share;		 /* of its side's samples */
	uint32_t *shapes;	 /* of its code, once needed */
};

struct pairer {
	struct diff *diff;
	uint32_t *const *classes;
	struct member *members[SIDE_COUNT]; /* for each function */
};

/* A function in question. */
struct subject {
	const struct pairer *pairer;
	const struct profile *profile;
	const struct function *row;
	struct member *member;
	enum side side;
	uint32_t id, class;
};

/* Functions with equal keys belong together. 0 is no key. */
typedef uint64_t key_fn(const struct subject *subject);

static struct subject subject_of(const struct pairer *pairer, enum side side, uint32_t id)
{
	const struct profile *profile = pairer->diff->sides[side].profile;
	const struct function *row = &profile->functions[id];

	return (struct subject){ pairer,
				 profile,
				 row,
				 &pairer->members[side][id],
				 side,
				 id,
				 pairer->classes[side][row->object] };
}

static uint32_t *pair_slot(const struct subject *subject)
{
	return &subject->pairer->diff->sides[subject->side].pair_of_function[subject->id];
}

/* A growable array, to be freed. */
static struct subject *unpaired(const struct pairer *pairer)
{
	struct subject *subjects = NULL;

	for_each_side(side) {
		const struct diff_side *from = &pairer->diff->sides[side];

		for (uint32_t id = 0; id < arrlenu(from->profile->functions); id++)
			if (from->pair_of_function[id] == NO_ID)
				arrput(subjects, subject_of(pairer, side, id));
	}
	return subjects;
}

/* Go's "main.part" is a name; the compiler's ".part.0" has a number, as all but ".cold" do. */
static bool is_suffix(const char *text)
{
	static const char *const numbered[] = { ".isra.",	 ".constprop.", ".part.",
						".lto_priv.",	 ".llvm.",	".__uniq.",
						".specialized.", ".__part.",	".cold.",
						".localalias." };

	for (size_t i = 0; i < ARRAY_SIZE(numbered); i++) {
		size_t length = strlen(numbered[i]);

		if (strncmp(text, numbered[i], length) == 0 && isdigit((unsigned char)text[length]))
			return true;
	}
	return strcmp(text, ".cold") == 0 || strcmp(text, ".localalias") == 0;
}

static size_t base_name_length(const char *name)
{
	const char *dot = strchr(name, '.');

	while (dot && (dot == name || !is_suffix(dot)))
		dot = strchr(dot + 1, '.');
	return dot ? (size_t)(dot - name) : strlen(name);
}

static const char *name_of(const struct subject *subject)
{
	return profile_string(subject->profile, subject->row->name);
}

static uint64_t hash_name(const struct subject *subject, uint64_t seed)
{
	const char *name = name_of(subject);

	return subject->row->is_unnamed ? 0
					: XXH3_64bits_withSeed(name, base_name_length(name), seed);
}

static uint64_t key_by_name(const struct subject *subject)
{
	return hash_name(subject, subject->class);
}

/* For a function that moved between a program and a library. */
static uint64_t key_by_name_alone(const struct subject *subject)
{
	return hash_name(subject, 0);
}

static uint32_t twin_of(const struct subject *subject)
{
	return subject->pairer->diff->sides[subject->side].twin_of_object[subject->row->object];
}

static uint64_t key_by_address(const struct subject *subject)
{
	const char *offset = strrchr(name_of(subject), '+');

	if (!subject->row->is_unnamed || !offset || twin_of(subject) == NO_ID)
		return 0;

	uint32_t build = subject->profile->objects[subject->row->object].build_id;
	const char *id = profile_string(subject->profile, build);
	return XXH3_64bits_withSeed(offset, strlen(offset),
				    XXH3_64bits_withSeed(id, strlen(id), subject->class));
}

/* NULL where code can tell nothing: within one build, what is unpaired was not sampled. */
static const uint32_t *shapes_of(const struct subject *subject)
{
	struct member *member = subject->member;

	if (!member->shapes && member->code && twin_of(subject) == NO_ID)
		member->shapes = shape_of_code(subject->profile, member->code);
	return member->shapes;
}

static uint64_t key_by_code(const struct subject *subject)
{
	const uint32_t *shapes = shapes_of(subject);
	/* Stubs and wrappers differ only in what they call, so their names count for more. */
	size_t min_length = subject->row->is_unnamed ? 4 : 8;

	return arrlenu(shapes) >= min_length ? shape_hash(shapes) + subject->class : 0;
}

static uint64_t key_alone(const struct subject *subject)
{
	return key_by_name(subject) ?: key_by_address(subject);
}

static uint32_t add_pair(struct diff *diff, enum pairing pairing)
{
	arrput(diff->pairs,
	       ((struct function_pair){ .functions = { NO_ID, NO_ID }, .pairing = pairing }));
	return arrlenu(diff->pairs) - 1;
}

static void enlist(const struct subject *subject, uint32_t pair)
{
	const struct pairer *pairer = subject->pairer;
	uint32_t *heaviest = &pairer->diff->pairs[pair].functions[subject->side];

	*pair_slot(subject) = pair;
	if (*heaviest == NO_ID ||
	    subject->member->share > pairer->members[subject->side][*heaviest].share)
		*heaviest = subject->id;
}

enum quorum {
	ANY_NUMBER,
	SOME_OF_EACH,
	ONE_OF_EACH,
};

struct bucket {
	uint32_t counts[SIDE_COUNT];
	uint32_t pair;
};

static bool has_quorum(const struct bucket *bucket, enum quorum quorum)
{
	if (quorum == ONE_OF_EACH)
		return bucket->counts[OLD] == 1 && bucket->counts[NEW] == 1;
	return quorum == ANY_NUMBER || (bucket->counts[OLD] && bucket->counts[NEW]);
}

static void pair_by_key(struct pairer *pairer, key_fn *key_of, enum quorum quorum,
			enum pairing pairing)
{
	AUTO_ARRAY struct subject *subjects = unpaired(pairer);
	AUTO_FREE struct bucket *buckets = xcalloc(arrlenu(subjects), sizeof(*buckets));
	AUTO_FREE uint32_t *bucket_of = xcalloc(arrlenu(subjects), sizeof(*bucket_of));
	AUTO_IDMAP struct idmap by_key = { 0 };

	for (uint32_t i = 0; i < arrlenu(subjects); i++) {
		uint64_t key = key_of(&subjects[i]);
		uint32_t *first = idmap_slot(&by_key, key);

		*first = MIN(*first, i);
		bucket_of[i] = key ? *first : NO_ID;
		buckets[*first].counts[subjects[i].side]++;
		buckets[*first].pair = NO_ID;
	}
	for (size_t i = 0; i < arrlenu(subjects); i++) {
		if (bucket_of[i] == NO_ID || !has_quorum(&buckets[bucket_of[i]], quorum))
			continue;

		struct bucket *bucket = &buckets[bucket_of[i]];
		if (bucket->pair == NO_ID)
			bucket->pair = add_pair(pairer->diff, pairing);
		enlist(&subjects[i], bucket->pair);
	}
}

/* Two functions whose names differ are never paired on mere likeness. */
static struct resemblance *find_resemblances(const struct subject *subjects, uint64_t *const *grams)
{
	AUTO(likeness_index) *index = likeness_index_new();
	struct resemblance *found = NULL;

	for (uint32_t i = 0; i < arrlenu(subjects); i++) {
		if (subjects[i].side == OLD) {
			likeness_index_add(index, i, grams[i]);
			continue;
		}

		AUTO_ARRAY uint32_t *candidates = likeness_index_find(index, grams[i]);
		array_for_each(old, candidates) {
			double score = tokens_likeness(grams[*old], grams[i]);

			if (score >= MIN_LIKENESS &&
			    (subjects[*old].row->is_unnamed || subjects[i].row->is_unnamed))
				arrput(found, ((struct resemblance){ score, { *old, i } }));
		}
	}
	resemblances_sort(found);
	return found;
}

static void pair_by_likeness(struct pairer *pairer)
{
	AUTO_ARRAY struct subject *subjects = unpaired(pairer);
	AUTO_FREE uint64_t **grams = xcalloc(arrlenu(subjects), sizeof(*grams));

	for (size_t i = 0; i < arrlenu(subjects); i++) {
		grams[i] = shape_grams(shapes_of(&subjects[i]), subjects[i].class);
		tokens_settle(grams[i]);
	}

	AUTO_ARRAY struct resemblance *found = find_resemblances(subjects, grams);
	array_for_each(match, found) {
		const struct subject *old = &subjects[match->items[OLD]];
		const struct subject *new = &subjects[match->items[NEW]];

		if (*pair_slot(old) != NO_ID || *pair_slot(new) != NO_ID)
			continue;
		enlist(old, add_pair(pairer->diff, PAIRED_BY_LIKENESS));
		enlist(new, *pair_slot(old));
	}
	for (size_t i = 0; i < arrlenu(subjects); i++)
		arrfree(grams[i]);
}

/*
 * Where a side has nameless code left over, an unpaired function of the other may well be that
 * code. It is then neither new nor gone, and is compared as part of the rest of its object.
 */
static void pair_the_rest(struct pairer *pairer)
{
	AUTO_ARRAY struct subject *subjects = unpaired(pairer);
	AUTO_FREE double *nameless =
		xcalloc(SIDE_COUNT * (arrlenu(pairer->diff->sides[OLD].profile->objects) +
				      arrlenu(pairer->diff->sides[NEW].profile->objects)),
			sizeof(*nameless));
	AUTO_IDMAP struct idmap rest_of_class = { 0 };

	array_for_each(subject, subjects)
		if (!key_alone(subject))
			nameless[SIDE_COUNT * subject->class + subject->side] +=
				subject->member->share;
	array_for_each(subject, subjects) {
		double rival = nameless[SIDE_COUNT * subject->class + other_side(subject->side)];
		bool is_distinct = key_alone(subject) || subject->member->code;

		if (is_distinct && rival <= subject->member->share / 4)
			continue;

		uint32_t *rest = idmap_slot(&rest_of_class, subject->class);
		if (*rest == NO_ID)
			*rest = add_pair(pairer->diff, PAIRED_AS_REST);
		enlist(subject, *rest);
	}
}

static uint64_t key_of_its_own(const struct subject *subject)
{
	return key_alone(subject) ?: idmap_pair(subject->side + 1, subject->id);
}

static struct member *list_members(const struct diff_side *side)
{
	const struct profile *profile = side->profile;
	struct member *members = xcalloc(arrlenu(profile->functions), sizeof(*members));

	array_for_each(id, side->selection->samples) {
		uint32_t frame = profile->locations[leaf_location(profile, *id)].frame;

		members[profile->frames[frame].function].share +=
			selection_percent(side->selection, profile->samples[*id].period);
	}
	array_for_each(code, profile->code)
		members[code->function].code = instruction_code_at(
			profile, profile->functions[code->function].object, code->addr);
	return members;
}

static void name_pair(struct diff *diff, struct function_pair *pair)
{
	enum side side = pair->functions[NEW] == NO_ID ? OLD : NEW;

	if (side == NEW && pair->functions[OLD] != NO_ID &&
	    diff->sides[NEW].profile->functions[pair->functions[NEW]].is_unnamed &&
	    !diff->sides[OLD].profile->functions[pair->functions[OLD]].is_unnamed)
		side = OLD;

	const struct profile *profile = diff->sides[side].profile;
	const char *name = function_name(profile, pair->functions[side]);
	pair->object = function_object_name(profile, pair->functions[side]);

	AUTO_FREE char *label = pair->pairing == PAIRED_AS_REST && strcmp(name, UNKNOWN_NAME) != 0
					? xasprintf("[rest of %s]", pair->object)
					: xasprintf("%.*s", (int)base_name_length(name), name);
	pair->name = intern_get(diff->storage, intern_string(diff->storage, label));
}

void diff_pair_functions(struct diff *diff, uint32_t *const classes[SIDE_COUNT])
{
	struct pairer pairer = { .diff = diff, .classes = classes };

	for_each_side(side) {
		diff->sides[side].pair_of_function =
			ids_new(arrlenu(diff->sides[side].profile->functions));
		pairer.members[side] = list_members(&diff->sides[side]);
	}
	pair_by_key(&pairer, key_by_name, SOME_OF_EACH, PAIRED_BY_NAME);
	pair_by_key(&pairer, key_by_address, SOME_OF_EACH, PAIRED_BY_ADDRESS);
	pair_by_key(&pairer, key_by_name_alone, SOME_OF_EACH, PAIRED_BY_NAME);
	pair_by_key(&pairer, key_by_code, ONE_OF_EACH, PAIRED_BY_CODE);
	pair_by_likeness(&pairer);
	pair_the_rest(&pairer);
	pair_by_key(&pairer, key_of_its_own, ANY_NUMBER, PAIRED_NOT);

	array_for_each(pair, diff->pairs)
		name_pair(diff, pair);
	for_each_side(side) {
		for (size_t i = 0; i < arrlenu(diff->sides[side].profile->functions); i++)
			arrfree(pairer.members[side][i].shapes);
		free(pairer.members[side]);
	}
}
