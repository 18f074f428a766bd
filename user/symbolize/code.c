#include "symbolize/code.h"

#include <elf.h>
#include <string.h>

#include "binary/x86/x86.h"
#include "symbolize/locate.h"
#include "symbolize/reopen.h"
#include "symbolize/source.h"

enum {
	/*
	 * A function whose samples pay for its bytes is always saved, so a longer recording keeps
	 * more. The others share an allowance, hottest first.
	 */
	BYTES_PER_SAMPLE = 64,
	SAVE_ALLOWANCE = 192 << 10,
	FETCH_ALLOWANCE = 8 << 20,
	MAX_CODE_BYTES = 64 << 20,
	MAX_HASHED_LINES = 4 << 20,
	LINES_AT_ONCE = 32,
};

struct candidate {
	uint64_t start, heat;
	uint32_t object;
	uint32_t location; /* one that lies within it */
};

/* A source file that saved code came from. */
struct used_file {
	uint32_t path;
	struct object *binary; /* the oldest that uses it */
};

struct saver {
	struct profile *profile;
	struct object *const *binaries;
	struct used_file *files;
	struct idmap file_by_path;
};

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

/* The symbols that have heat and no code yet, hottest first. */
static struct candidate *find_candidates(const struct profile *profile, const uint64_t *heat)
{
	AUTO_ARRAY struct candidate *spots = NULL;
	struct candidate *symbols = NULL;

	for (uint32_t id = 0; id < arrlenu(profile->locations); id++) {
		const struct location *at = &profile->locations[id];

		if (heat[id] && lacks_code(profile, at))
			arrput(spots, ((struct candidate){ at->addr - at->symbol_offset, heat[id],
							   at->object, id }));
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

static void note_files(struct saver *saver, struct object *binary, uint32_t frame)
{
	for (; frame != NO_ID; frame = saver->profile->frames[frame].caller) {
		uint32_t path = saver->profile->frames[frame].file;

		if (!path)
			continue;

		uint32_t *index = idmap_slot(&saver->file_by_path, path);
		if (*index == NO_ID) {
			*index = arrlenu(saver->files);
			arrput(saver->files, ((struct used_file){ path, binary }));
		} else if (object_info(binary)->mtime_ns <
			   object_info(saver->files[*index].binary)->mtime_ns) {
			saver->files[*index].binary = binary;
		}
	}
}

/* Growable arrays of where each instruction starts, and of the addresses outside that they name. */
static void walk_instructions(const struct x86_code *text, uint64_t **starts, uint64_t **targets)
{
	for (uint64_t addr = text->addr; addr - text->addr < text->size;) {
		struct x86_instruction instruction;

		arrput(*starts, addr);
		if (!x86_decode_flow(text, addr, &instruction)) {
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

static void add_lines(struct saver *saver, struct place place, const uint64_t *starts)
{
	struct profile *profile = saver->profile;
	struct object *binary = saver->binaries[place.function.object];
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
		note_files(saver, binary, location.frame);
	}
}

/* Only their names are wanted, which spares reading the line tables of code that never ran. */
static void add_targets(struct saver *saver, uint32_t object, uint64_t *targets)
{
	struct profile *profile = saver->profile;

	array_sort(targets, compare_uint64);
	array_for_each(target, targets) {
		if (target > targets && *target == target[-1])
			continue;

		struct place place =
			locate_symbol(profile, object, saver->binaries[object], *target);
		struct location location = locate_frames(profile, &place, NULL, 0);
		arrput(profile->code_locations, profile_add_location(profile, &location));
	}
}

static void add_code(struct saver *saver, uint32_t function, const struct x86_code *text)
{
	struct profile *profile = saver->profile;
	struct place place = { .function = profile->functions[function] };
	struct code code = { text->addr, function, arrlenu(profile->code_bytes),
			     .size = text->size };
	AUTO_ARRAY uint64_t *starts = NULL;
	AUTO_ARRAY uint64_t *targets = NULL;

	memcpy(arraddnptr(profile->code_bytes, text->size), text->bytes, text->size);
	walk_instructions(text, &starts, &targets);
	code.first_line = arrlenu(profile->code_locations);
	add_lines(saver, place, starts);
	code.first_target = arrlenu(profile->code_locations);
	code.line_count = code.first_target - code.first_line;
	add_targets(saver, place.function.object, targets);
	code.target_count = arrlenu(profile->code_locations) - code.first_target;
	arrput(profile->code, code);
}

static bool find_text(struct object *binary, uint64_t addr, struct x86_code *out)
{
	const struct object_info *info = object_info(binary);
	struct symbol symbol;
	size_t available;

	if ((info->machine != EM_X86_64 && info->machine != EM_386) ||
	    !object_symbol(binary, addr, &symbol))
		return false;

	const uint8_t *bytes = object_bytes(binary, symbol.start, &available);
	if (!bytes)
		return false;
	*out = (struct x86_code){ bytes, MIN(symbol.size, available), symbol.start,
				  info->is_32_bit };
	return out->size && out->size <= UINT64_MAX - out->addr;
}

/* A file that cannot be vouched for gets a row too, so that no later hash passes for its own. */
static void hash_source(struct profile *profile, const struct used_file *file)
{
	AUTO_FD int fd = object_open_file(file->binary, profile_string(profile, file->path));
	AUTO(source) *source = source_read(fd);
	struct source_file row = { file->path, arrlenu(profile->line_hashes), 0 };

	if (source && source->hashes && source->mtime_ns <= object_info(file->binary)->mtime_ns &&
	    row.first_hash + arrlenu(source->hashes) <= MAX_HASHED_LINES) {
		row.line_count = arrlenu(source->hashes);
		memcpy(arraddnptr(profile->line_hashes, row.line_count), source->hashes,
		       row.line_count * sizeof(*source->hashes));
	}
	arrput(profile->source_files, row);
}

static void hash_sources(struct saver *saver)
{
	AUTO_IDMAP struct idmap known = { 0 };

	array_for_each(file, saver->profile->source_files)
		*idmap_slot(&known, file->path) = 0;
	array_for_each(file, saver->files) {
		if (idmap_get(&known, file->path) == NO_ID)
			hash_source(saver->profile, file);
	}
}

static void save(struct profile *profile, struct object *const *binaries,
		 const struct candidate *candidates, size_t allowance)
{
	struct saver saver = { .profile = profile, .binaries = binaries };

	array_for_each(candidate, candidates) {
		struct object *binary = binaries[candidate->object];
		struct x86_code text;

		if (!binary ||
		    !find_text(binary, profile->locations[candidate->location].addr, &text))
			continue;

		bool is_paid = text.size <= candidate->heat * BYTES_PER_SAMPLE / SAMPLE_HEAT;
		if ((!is_paid && text.size > allowance) ||
		    arrlenu(profile->code_bytes) + text.size > MAX_CODE_BYTES)
			continue;
		allowance -= is_paid ? 0 : text.size;
		add_code(&saver, profile_outer_frame(profile, candidate->location)->function,
			 &text);
	}
	profile_sort_code(profile);
	hash_sources(&saver);
	arrfree(saver.files);
	idmap_clear(&saver.file_by_path);
}

void code_save_hot(struct profile *profile, struct object *const *binaries, const uint64_t *heat)
{
	AUTO_ARRAY struct candidate *candidates = find_candidates(profile, heat);

	save(profile, binaries, candidates, SAVE_ALLOWANCE);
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

static struct candidate *find_wanted(const struct profile *profile, const char *name)
{
	AUTO_FREE uint64_t *heat = xcalloc(arrlenu(profile->locations), sizeof(*heat));

	measure_heat(profile, heat);
	if (name)
		narrow_heat(profile, name, heat);
	return find_candidates(profile, heat);
}

void code_fetch_from(struct profile *profile, struct object *const *binaries, const char *name)
{
	AUTO_ARRAY struct candidate *candidates = find_wanted(profile, name);

	save(profile, binaries, candidates, FETCH_ALLOWANCE);
}

void code_fetch(struct profile *profile, const struct object_search *search, const char *name)
{
	AUTO_FREE struct object **binaries = xcalloc(arrlenu(profile->objects), sizeof(*binaries));
	AUTO(reopener) *reopener = reopener_new(profile, search);
	AUTO_ARRAY struct candidate *candidates = find_wanted(profile, name);

	array_for_each(candidate, candidates)
		binaries[candidate->object] = reopener_get(reopener, candidate->object);
	save(profile, binaries, candidates, FETCH_ALLOWANCE);
	profile_drop_index(profile);
}
