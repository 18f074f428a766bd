#include "symbolize/code.h"

#include <string.h>

#include "binary/arch.h"
#include "symbolize/locate.h"
#include "symbolize/reopen.h"
#include "symbolize/source_hashes.h"

enum {
	/*
	 * A function whose samples pay for its bytes is always saved, so a longer recording keeps
	 * more. The others share an allowance.
	 */
	BYTES_PER_SAMPLE = 64,
	SAVE_ALLOWANCE = 192 << 10,
	FETCH_ALLOWANCE = 8 << 20,
	MAX_CODE_BYTES = 64 << 20,
	LINES_AT_ONCE = 32,
};

struct candidate {
	struct object *binary;
	uint64_t start, heat;
	uint32_t object;
	uint32_t location; /* one that lies within it */
};

/* How much of the allowance has gone to functions of one heat. */
struct allowance_share {
	uint64_t heat;
	size_t bytes;
};

struct code_saver {
	struct profile *profile;
	size_t allowance;
	struct allowance_share *shares;
	struct code *saved;
	struct idmap is_saved; /* by key_of_symbol() */
	struct source_hashes *sources;
};

static struct code_saver *saver_with_allowance(struct profile *profile, size_t allowance)
{
	struct code_saver *saver = NEW(struct code_saver);

	*saver = (struct code_saver){ profile, allowance, .sources = source_hashes_new(profile) };
	return saver;
}

struct code_saver *code_saver_new(struct profile *profile)
{
	return saver_with_allowance(profile, SAVE_ALLOWANCE);
}

void code_saver_free(struct code_saver *saver)
{
	if (!saver)
		return;
	arrfree(saver->shares);
	arrfree(saver->saved);
	idmap_clear(&saver->is_saved);
	source_hashes_free(saver->sources);
	free(saver);
}

/* Two symbols share a key only if one lies beyond the first terabyte of its file. */
static uint64_t key_of_symbol(const struct candidate *symbol)
{
	return (uint64_t)symbol->object << 40 ^ symbol->start;
}

static int by_address(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(a->object, b->object) ?: COMPARE(a->start, b->start) ?: COMPARE(a->location, b->location);
}

static int by_heat(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(b->heat, a->heat) ?: by_address(a, b);
}

/* A module's code is never kept: its distance from what it calls tells where the kernel lies. */
static bool may_keep_code(const struct profile *profile, const struct profile_object *object)
{
	return object->kind == OBJECT_FILE ||
	       (object->kind == OBJECT_KERNEL &&
		strcmp(profile_string(profile, object->path), KERNEL_PATH) == 0);
}

static bool lacks_code(const struct profile *profile, const struct location *location)
{
	return may_keep_code(profile, &profile->objects[location->object]) &&
	       location->symbol_offset != NO_ID &&
	       !profile_code_at(profile, location->object, location->addr);
}

/* The symbols around those of the locations that have no code yet, hottest first. */
static struct candidate *find_candidates(const struct profile *profile,
					 const struct hot_location *locations)
{
	AUTO_ARRAY struct candidate *spots = NULL;
	struct candidate *symbols = NULL;

	array_for_each(hot, locations) {
		const struct location *at = &profile->locations[hot->location];

		if (lacks_code(profile, at))
			arrput(spots,
			       ((struct candidate){ hot->binary, at->addr - at->symbol_offset,
						    hot->heat, at->object, hot->location }));
	}
	array_sort(spots, by_address);
	array_for_each(spot, spots) {
		if (symbols && arrlast(symbols).object == spot->object &&
		    arrlast(symbols).start == spot->start)
			arrlast(symbols).heat += spot->heat;
		else
			arrput(symbols, *spot);
	}
	array_sort(symbols, by_heat);
	return symbols;
}

static const struct arch *arch_of(const struct object *binary)
{
	return arch_for(object_info(binary)->machine);
}

/* Growable arrays of where each instruction starts, and of the addresses outside that they name. */
static void walk_instructions(const struct arch *arch, const struct code_span *text,
			      uint64_t **starts, uint64_t **targets)
{
	for (uint64_t addr = text->addr; addr - text->addr < text->size;) {
		struct instruction_outline instruction;

		arrput(*starts, addr);
		if (!arch->decode(arch, *text, addr, &instruction)) {
			addr++;
			continue;
		}
		if (instruction.target && instruction.target - text->addr >= text->size)
			arrput(*targets, instruction.target);
		addr += instruction.length;
	}
}

static bool are_same_frames(const struct source_frame *a, const struct source_frame *b,
			    size_t depth)
{
	for (size_t i = 0; i < depth; i++) {
		if (a[i].line != b[i].line || a[i].file != b[i].file ||
		    a[i].function != b[i].function)
			return false;
	}
	return true;
}

static void add_lines(struct code_saver *saver, struct object *binary, struct place place,
		      const uint64_t *starts)
{
	struct profile *profile = saver->profile;
	struct source_frame batch[LINES_AT_ONCE][MAX_INLINE_DEPTH], last[MAX_INLINE_DEPTH];
	size_t depths[LINES_AT_ONCE], last_depth = 0;

	for (size_t i = 0; i < arrlenu(starts); i++) {
		if (i % LINES_AT_ONCE == 0)
			object_sources(binary, starts + i, MIN(arrlenu(starts) - i, LINES_AT_ONCE),
				       batch, depths);

		const struct source_frame *frames = batch[i % LINES_AT_ONCE];
		size_t depth = depths[i % LINES_AT_ONCE];
		if (i > 0 && depth == last_depth && are_same_frames(frames, last, depth))
			continue;
		memcpy(last, frames, depth * sizeof(*frames));
		last_depth = depth;
		place.addr = starts[i];
		place.symbol_offset = starts[i] - starts[0];

		struct location location = locate_frames(profile, &place, frames, depth);
		arrput(profile->code_locations, profile_add_location(profile, &location));
		source_hashes_want(saver->sources, binary, location.frame);
	}
}

/* Only their names are wanted, which spares reading the line tables of code that never ran. */
static void add_targets(struct profile *profile, const struct candidate *symbol, uint64_t *targets)
{
	array_sort(targets, compare_uint64);
	array_for_each(target, targets) {
		if (target > targets && *target == target[-1])
			continue;

		struct place place =
			locate_symbol(profile, symbol->object, symbol->binary, *target);
		struct location location = locate_frames(profile, &place, NULL, 0);
		arrput(profile->code_locations, profile_add_location(profile, &location));
	}
}

static void add_code(struct code_saver *saver, const struct candidate *symbol,
		     const struct code_span *text)
{
	struct profile *profile = saver->profile;
	uint32_t function = profile_outer_frame(profile, symbol->location)->function;
	struct place place = { .function = profile->functions[function] };
	struct code code = { text->addr, function, arrlenu(profile->code_bytes),
			     .size = text->size };
	AUTO_ARRAY uint64_t *starts = NULL;
	AUTO_ARRAY uint64_t *targets = NULL;

	memcpy(arraddnptr(profile->code_bytes, text->size), text->bytes, text->size);
	walk_instructions(arch_of(symbol->binary), text, &starts, &targets);
	code.first_line = arrlenu(profile->code_locations);
	add_lines(saver, symbol->binary, place, starts);
	code.first_target = arrlenu(profile->code_locations);
	code.line_count = code.first_target - code.first_line;
	add_targets(profile, symbol, targets);
	code.target_count = arrlenu(profile->code_locations) - code.first_target;
	arrput(saver->saved, code);
	*idmap_slot(&saver->is_saved, key_of_symbol(symbol)) = true;
}

static bool can_decode(const struct object *binary)
{
	const struct arch *arch = arch_of(binary);

	return arch && arch->decode;
}

static bool find_text(struct object *binary, uint64_t addr, struct code_span *out)
{
	struct symbol symbol;
	size_t available;

	if (!can_decode(binary) || !object_symbol(binary, addr, &symbol))
		return false;

	const uint8_t *bytes = object_bytes(binary, symbol.start, &available);
	if (!bytes)
		return false;
	*out = (struct code_span){ bytes, MIN(symbol.size, available), symbol.start };
	return out->size && out->size <= UINT64_MAX - out->addr;
}

/*
 * A function must fit into the allowance beside those saved before it that are at least as hot. So
 * the hottest are kept in whichever order their binaries are closed. Colder ones that came earlier
 * stay, but each further heap of them must be hotter than the last, so there are few.
 */
static bool draw_on_allowance(struct code_saver *saver, uint64_t heat, size_t size)
{
	struct allowance_share *same = NULL;
	size_t taken = 0;

	array_for_each(share, saver->shares) {
		taken += share->heat >= heat ? share->bytes : 0;
		same = share->heat == heat ? share : same;
	}
	if (taken + size > saver->allowance)
		return false;
	if (same)
		same->bytes += size;
	else
		arrput(saver->shares, ((struct allowance_share){ heat, size }));
	return true;
}

void code_saver_offer(struct code_saver *saver, const struct hot_location *locations)
{
	const struct profile *profile = saver->profile;
	AUTO_ARRAY struct candidate *symbols = find_candidates(profile, locations);

	array_for_each(symbol, symbols) {
		struct code_span text;

		if (idmap_get(&saver->is_saved, key_of_symbol(symbol)) != NO_ID ||
		    !find_text(symbol->binary, profile->locations[symbol->location].addr, &text) ||
		    arrlenu(profile->code_bytes) + text.size > MAX_CODE_BYTES)
			continue;
		if (text.size <= symbol->heat * BYTES_PER_SAMPLE / SAMPLE_HEAT ||
		    draw_on_allowance(saver, symbol->heat, text.size))
			add_code(saver, symbol, &text);
	}
	source_hashes_take(saver->sources);
}

void code_saver_finish(struct code_saver *saver)
{
	array_for_each(code, saver->saved)
		arrput(saver->profile->code, *code);
	arrfree(saver->saved);
	profile_sort_code(saver->profile);
}

static void measure_heat(const struct profile *profile, uint64_t *heat)
{
	array_for_each(sample, profile->samples)
		heat[profile->stacks[sample->stack].location] += SAMPLE_HEAT;
	array_for_each(record, profile->branch_records) {
		heat[profile->branches[record->branch].from]++;
		heat[profile->branches[record->branch].to]++;
	}
}

/* Leaves heat only in functions of that name, and gives some to those that were only callers. */
static void narrow_heat(const struct profile *profile, const char *name, uint64_t *heat)
{
	AUTO_FREE bool *matches = xcalloc(arrlenu(profile->frames), sizeof(bool));

	for (size_t id = 0; id < arrlenu(profile->frames); id++) {
		const struct frame *frame = &profile->frames[id];

		matches[id] =
			(frame->caller != NO_ID && matches[frame->caller]) ||
			strstr(profile_string(profile, profile->functions[frame->function].name),
			       name);
	}
	array_for_each(node, profile->stacks)
		heat[node->location] = MAX(heat[node->location], 1);
	for (size_t id = 0; id < arrlenu(profile->locations); id++)
		heat[id] *= matches[profile->locations[id].frame];
}

/* A growable array, whose binaries are yet to be filled in. */
static struct hot_location *find_wanted(const struct profile *profile, const char *name)
{
	AUTO_FREE uint64_t *heat = xcalloc(arrlenu(profile->locations), sizeof(*heat));
	struct hot_location *wanted = NULL;

	measure_heat(profile, heat);
	if (name)
		narrow_heat(profile, name, heat);
	for (uint32_t id = 0; id < arrlenu(profile->locations); id++) {
		if (heat[id] && lacks_code(profile, &profile->locations[id]))
			arrput(wanted, ((struct hot_location){ NULL, heat[id], id }));
	}
	return wanted;
}

void code_fetch_from(struct profile *profile, struct object *const *binaries,
		     const struct object_search *search, const char *name)
{
	AUTO(reopener) *reopener = search ? reopener_new(profile, search) : NULL;
	AUTO(code_saver) *saver = saver_with_allowance(profile, FETCH_ALLOWANCE);
	AUTO_ARRAY struct hot_location *wanted = find_wanted(profile, name);
	AUTO_ARRAY struct hot_location *at_hand = NULL;

	array_for_each(hot, wanted) {
		uint32_t object = profile->locations[hot->location].object;

		hot->binary = binaries ? binaries[object] : NULL;
		if (!hot->binary && reopener)
			hot->binary = reopener_get(reopener, object);
		if (hot->binary)
			arrput(at_hand, *hot);
	}
	code_saver_offer(saver, at_hand);
	code_saver_finish(saver);
	profile_drop_index(profile);
}

void code_fetch(struct profile *profile, const struct object_search *search, const char *name)
{
	code_fetch_from(profile, NULL, search, name);
}

/* The bytes are the saved ones, since the binary may be a debug file alone. */
static void replace_lines(struct code_saver *saver, struct code *code, struct object *binary)
{
	struct profile *profile = saver->profile;
	struct code_span text = { &profile->code_bytes[code->first_byte], code->size, code->addr };
	struct function known = profile->functions[code->function];
	struct place place = locate_symbol(profile, known.object, binary, code->addr);
	AUTO_ARRAY uint64_t *starts = NULL;
	AUTO_ARRAY uint64_t *targets = NULL;

	if (place.function.is_unnamed)
		place.function = known;
	code->function = profile_add_function(profile, &place.function);
	walk_instructions(arch_of(binary), &text, &starts, &targets);
	code->first_line = arrlenu(profile->code_locations);
	add_lines(saver, binary, place, starts);
	code->line_count = arrlenu(profile->code_locations) - code->first_line;
}

void code_describe_again(struct profile *profile, struct object *const *binaries)
{
	AUTO(code_saver) *saver = code_saver_new(profile);

	array_for_each(code, profile->code) {
		struct object *binary = binaries[profile->functions[code->function].object];

		if (binary && can_decode(binary))
			replace_lines(saver, code, binary);
	}
	source_hashes_take(saver->sources);
	profile_drop_index(profile);
}
