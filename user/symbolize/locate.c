#include "symbolize/locate.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

struct profile_object locate_object(struct profile *profile, struct object *binary)
{
	const struct object_info *info = object_info(binary);
	char build_id[BUILD_ID_TEXT_SIZE];
	struct code_segment segment;

	return (struct profile_object){
		.load_base = info->load_base,
		.code_base = object_code_segment(binary, 0, &segment) ? segment.addr : 0,
		.mtime_ns = info->build_id.size ? 0 : info->mtime_ns,
		.name = profile_add_string(profile, info->name),
		.path = profile_add_string(profile, info->path),
		.build_id = profile_add_string(profile, build_id_format(&info->build_id, build_id)),
		.kind = info->kind,
		.is_missing = info->is_missing,
		.is_32_bit = info->is_32_bit,
	};
}

struct object **locate_open_binaries(struct profile *profile, const struct object_set *set)
{
	struct object **binaries = xcalloc(arrlenu(profile->objects), sizeof(struct object *));

	for (uint32_t index = 0; index < object_set_count(set); index++) {
		struct object *binary = object_set_at(set, index);

		if (!binary || !object_is_intact(binary))
			continue;

		struct profile_object row = locate_object(profile, binary);
		uint32_t id = profile_find_object(profile, &row);
		if (id != NO_ID)
			binaries[id] = binary;
	}
	return binaries;
}

static uint32_t name_by_address(struct profile *profile, struct object *binary, uint64_t start)
{
	const struct object_info *info = object_info(binary);
	const char *name = info->name;
	int length = strnlen(name, NAME_MAX);
	char text[NAME_MAX + sizeof("[+0x0123456789abcdef]")];

	if (info->kind == OBJECT_UNKNOWN)
		return profile_add_string(profile, UNKNOWN_NAME);
	if (length > 2 && name[0] == '[' && name[length - 1] == ']') {
		name++;
		length -= 2;
	}
	snprintf(text, sizeof(text), "[%.*s+0x%" PRIx64 "]", length, name, start);
	return profile_add_string(profile, text);
}

struct place locate_symbol(struct profile *profile, uint32_t object, struct object *binary,
			   uint64_t addr)
{
	struct place place = { .addr = addr, .function.object = object, .symbol_offset = NO_ID };
	struct symbol symbol;

	if (object_symbol(binary, addr, &symbol))
		place.symbol_offset = MIN(addr - symbol.start, NO_ID);
	else
		symbol = (struct symbol){ .start = addr };
	place.function.name = profile_add_string(profile, symbol.name);
	if (!place.function.name) {
		place.function.name = name_by_address(profile, binary, symbol.start);
		place.function.is_unnamed = true;
	}
	return place;
}

struct location locate_frames(struct profile *profile, const struct place *place,
			      const struct source_frame *frames, size_t depth)
{
	static const struct source_frame no_source;
	uint32_t object = place->function.object, frame = NO_ID;

	if (!depth) {
		frames = &no_source;
		depth = 1;
	}
	while (depth--) {
		struct function function = place->function;

		if (frame != NO_ID) {
			function.name =
				profile_add_string(profile, frames[depth].function ?: UNKNOWN_NAME);
			function.is_unnamed = false;
		}
		struct frame row = {
			.function = profile_add_function(profile, &function),
			.file = profile_add_string(profile, frames[depth].file),
			.line = frames[depth].line,
			.caller = frame,
		};
		frame = profile_add_frame(profile, &row);
	}
	return (struct location){ place->addr, object, frame, place->symbol_offset };
}

void locate_again(struct profile *profile, uint32_t location, struct object *binary)
{
	struct location old = profile->locations[location];
	struct function known =
		profile->functions[profile_outer_frame(profile, location)->function];
	struct place place = locate_symbol(profile, old.object, binary, old.addr);
	struct source_frame source[MAX_INLINE_DEPTH];
	size_t depth = object_source(binary, old.addr, source);

	if (place.function.is_unnamed && (!known.is_unnamed || place.symbol_offset == NO_ID))
		place = (struct place){ old.addr, known, old.symbol_offset };
	if (!depth && profile->frames[old.frame].file)
		return;

	struct location fresh = locate_frames(profile, &place, source, depth);
	profile_set_location(profile, location, &fresh);
}
