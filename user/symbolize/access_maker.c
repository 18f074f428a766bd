#include "symbolize/access_maker.h"

#include <inttypes.h>

#include "base/log.h"
#include "symbolize/data_layout.h"

struct known_object {
	struct data_finder *finder;
	struct idmap row_by_type, variable_by_key;
};

struct named_variable {
	uint32_t name, declared_at; /* strings */
};

struct access_maker {
	struct profile *profile;
	struct known_object *objects; /* by index in their set */
	struct named_variable *variables;
};

struct access_maker *access_maker_new(struct profile *profile)
{
	struct access_maker *maker = NEW(struct access_maker);

	maker->profile = profile;
	return maker;
}

static void known_object_clear(struct known_object *object)
{
	data_finder_free(TAKE(object->finder));
	idmap_clear(&object->row_by_type);
	idmap_clear(&object->variable_by_key);
}

void access_maker_forget(struct access_maker *maker, const struct object *object)
{
	if (object_info(object)->index < arrlenu(maker->objects))
		known_object_clear(&maker->objects[object_info(object)->index]);
}

void access_maker_free(struct access_maker *maker)
{
	if (!maker)
		return;
	array_for_each(object, maker->objects)
		known_object_clear(object);
	arrfree(maker->objects);
	arrfree(maker->variables);
	free(maker);
}

static struct known_object *known_object(struct access_maker *maker, struct object *object)
{
	uint32_t index = object_info(object)->index;

	while (arrlenu(maker->objects) <= index)
		arrput(maker->objects, (struct known_object){ 0 });
	if (!maker->objects[index].finder)
		maker->objects[index].finder = data_finder_new(object);
	return &maker->objects[index];
}

struct data_finder *access_maker_finder(struct access_maker *maker, struct object *object)
{
	return known_object(maker, object)->finder;
}

static void set_type(struct access_maker *maker, const struct data_context *context,
		     struct type_spot spot, struct access *out)
{
	struct type_table *types = context->source.types;
	uint32_t *row = idmap_slot(&known_object(maker, context->object)->row_by_type, spot.type);
	AUTO_FREE char *field = type_field_name(types, spot.type, spot.offset);

	if (*row == NO_ID)
		*row = data_layout_add(maker->profile, types, spot.type);
	out->type = *row;
	out->offset = spot.offset;
	out->field = profile_add_string(maker->profile, field);
	out->outcome = DATA_RESOLVED;
}

static void use_variable(struct access_maker *maker, const struct data_context *context,
			 uint64_t key, struct access *out)
{
	uint32_t *id = idmap_slot(&known_object(maker, context->object)->variable_by_key, key);

	if (*id == NO_ID) {
		AUTO_DESCRIPTION struct description description =
			context->source.operations->describe_variable(context->source.self, key);
		struct named_variable variable = { 0 };

		variable.name = profile_add_string(maker->profile, description.name);
		variable.declared_at = profile_add_string(maker->profile, description.declared_at);
		*id = arrlenu(maker->variables);
		arrput(maker->variables, variable);
	}
	out->bare_variable = maker->variables[*id].name;
	out->declared_at = maker->variables[*id].declared_at;
}

/* What the code says, what the data's real address says, and whose types each is in. */
struct access_evidence {
	struct datum by_code, by_address;
	const struct data_context *code_context, *data_context;
};

static void weigh(struct access_maker *maker, const struct access_evidence *evidence, uint32_t row)
{
	struct access *access = &maker->profile->accesses[row];
	const struct datum *by_code = &evidence->by_code, *by_address = &evidence->by_address;
	bool is_placed = evidence->data_context && by_address->outcome == DATA_RESOLVED;

	if (is_placed && datum_prefers_place(evidence->data_context, by_address,
					     evidence->code_context, by_code))
		set_type(maker, evidence->data_context, by_address->spot, access);
	else if (by_code->outcome == DATA_RESOLVED)
		set_type(maker, evidence->code_context, by_code->spot, access);

	if (is_placed && by_address->variable)
		use_variable(maker, evidence->data_context, by_address->variable, access);
	else if (by_code->outcome == DATA_RESOLVED && by_code->variable)
		use_variable(maker, evidence->code_context, by_code->variable, access);
}

static struct data_answer ask_code(struct access_maker *maker, const struct access_query *query)
{
	const struct profile *profile = maker->profile;
	bool is_precise = profile->events[query->event].flags & EVENT_PRECISE;

	if (!query->object || object_info(query->object)->is_missing)
		return (struct data_answer){ .datum.outcome = DATA_NO_BINARY };
	return data_finder_explain(access_maker_finder(maker, query->object),
				   profile->locations[query->location].addr, is_precise,
				   &query->clue);
}

static void log_answer(const struct profile *profile, const struct access *access, uint64_t addr)
{
	uint32_t object = profile->locations[access->instruction].object;

	if (access->type != NO_ID)
		log_debug("%s 0x%" PRIx64 " touches %s +%" PRIu32 " (%s)",
			  profile_string(profile, profile->objects[object].name), addr,
			  profile_string(profile, profile->data_types[access->type].name),
			  access->offset, profile_string(profile, access->field));
}

void access_maker_answer(struct access_maker *maker, const struct access_query *query, uint32_t row)
{
	struct data_answer answer = ask_code(maker, query);

	if (query->sampled &&
	    (answer.datum.outcome == DATA_NO_CODE || answer.datum.outcome == DATA_NO_BINARY))
		answer.datum.outcome = DATA_UNREAD;

	struct access_evidence evidence = { .by_code = answer.datum };
	maker->profile->accesses[row] = (struct access){
		.instruction = query->location,
		.type = NO_ID,
		.region = answer.datum.region ?: query->region,
		.is_store = answer.is_store || query->sampled == SAMPLED_STORE,
		.outcome = answer.datum.outcome,
	};
	if (answer.datum.outcome == DATA_RESOLVED)
		evidence.code_context =
			data_finder_context(access_maker_finder(maker, query->object));
	if (query->data_object)
		evidence.data_context =
			data_finder_context(access_maker_finder(maker, query->data_object));
	if (evidence.data_context)
		evidence.by_address =
			datum_of_static(evidence.data_context, SPACE_IMAGE,
					(struct strided){ query->data_addr, 0 }, answer.size);
	weigh(maker, &evidence, row);
	log_answer(maker->profile, &maker->profile->accesses[row], answer.addr);
}
