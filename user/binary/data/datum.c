#include "binary/data/datum.h"

struct datum datum_of_static(const struct data_context *context, enum space space,
			     struct strided at, unsigned size)
{
	const struct type_source *source = &context->source;
	struct datum datum = { .region =
				       space == SPACE_IMAGE ? REGION_GLOBAL : REGION_THREAD_LOCAL };
	struct variable variable;
	struct type_spot spot;

	if (space == SPACE_IMAGE && !at.stride && got_find(&context->got, at.offset)) {
		datum.spot.type =
			type_made_up(source->types, "[global offset table]", sizeof(uint64_t));
		return datum;
	}
	if (!source->operations->variable_at(source->self, space, at.offset, &variable)) {
		datum.outcome = DATA_UNNAMED;
		return datum;
	}

	/* Code reaches another CPU's copy by adding that CPU's base, which may be any number. */
	if (variable.is_per_cpu) {
		datum.region = REGION_THREAD_LOCAL;
		at.stride = at.stride == 1 ? 0 : at.stride;
	}
	at.offset = variable.offset;
	if (!type_find_in_object(source->types, variable.type, at, size, &spot)) {
		datum.outcome = at.stride ? DATA_UNKNOWN_INDEX : DATA_OUTSIDE_TYPE;
		return datum;
	}
	datum.spot = spot;
	datum.variable = variable.key;
	datum.holds_thread_base = variable.holds_thread_base;
	return datum;
}

struct datum datum_of_pointee(const struct data_context *context, uint32_t pointee,
			      struct strided within, unsigned size)
{
	struct type_table *types = context->source.types;
	struct type_spot spot;

	if (type_get(types, pointee)->kind == TYPE_OPAQUE)
		return (struct datum){ .outcome = DATA_UNTYPED_POINTER };
	if (type_find_from_pointer(types, pointee, within, size, &spot))
		return (struct datum){ .spot = spot };
	return (struct datum){ .outcome = within.stride ? DATA_UNKNOWN_INDEX : DATA_OUTSIDE_TYPE };
}

static bool is_member(const struct data_context *context, const struct datum *datum)
{
	return datum->outcome == DATA_RESOLVED &&
	       type_has_members(type_get(context->source.types, datum->spot.type));
}

/* A struct may have been laid over a plain buffer, whose own type then says little. */
bool datum_prefers_place(const struct data_context *place_context, const struct datum *by_place,
			 const struct data_context *pointer_context, const struct datum *by_pointer)
{
	return by_place->outcome == DATA_RESOLVED &&
	       (is_member(place_context, by_place) || !is_member(pointer_context, by_pointer));
}
