/* Any code, over any types: cyclic, overlapping or empty ones too. */
#include <assert.h>

#include "base/reader.h"
#include "symbolize/data_layout.h"
#include "tests/support/made_types.h"

static uint32_t read_id(struct reader *in)
{
	return reader_u8(in) % MADE_TYPE_COUNT;
}

static void read_types(struct reader *in, struct made_types *made)
{
	for (uint32_t id = 1, end = read_id(in); id < end; id++) {
		struct type *type = &made->types[id];

		type->kind = reader_u8(in) % (TYPE_UNION + 1);
		type->size = reader_uleb(in);
		type->target = read_id(in);
		for (unsigned left = reader_u8(in) % 4; left && type_has_members(type); left--) {
			struct type_member member = { .name = left % 2 ? "m" : NULL };

			member.bit_offset = reader_uleb(in);
			member.bit_size = reader_u8(in) / 32;
			member.type = read_id(in);
			arrput(type->members, member);
		}
	}
	made->global_type = read_id(in);
	made->return_type = read_id(in);
}

static void read_bindings(struct reader *in, struct made_types *made)
{
	for (unsigned left = reader_u8(in) % 8; left; left--) {
		struct binding binding = { .start = MADE_CODE_ADDR + reader_u8(in) };
		uint8_t place = reader_u8(in);

		binding.end = binding.start + reader_u8(in);
		binding.offset = reader_u8(in) - 128;
		binding.type = read_id(in);
		binding.reg = place & 0x80 ? BINDING_CFA : place % REG_SLOTS;
		binding.is_in_memory = place & 0x40;
		arrput(made->bindings, binding);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct reader in = reader_of(data, size);
	AUTO(made_types) *made = made_types_new();
	AUTO(profile) *profile = profile_new();
	struct type_table *table = made->context.source.types;

	read_types(&in, made);
	read_bindings(&in, made);
	if (!reader_left(&in))
		return 0;

	AUTO(data_code) *code = made_code(in.at, reader_left(&in));
	AUTO_FREE struct touched *touched = data_flow_run(&made->context, code);
	for (uint32_t i = 0; i < arrlenu(code->steps); i++) {
		struct type_spot spot = touched[i].datum.spot;

		assert(data_code_suspects(code, i, &(uint16_t){ size }).count <= MAX_SUSPECTS);
		if (!code->steps[i].touches_data || touched[i].datum.outcome != DATA_RESOLVED)
			continue;
		assert(spot.type != VOID_TYPE);
		free(type_field_name(table, spot.type, spot.offset));
		data_layout_add(profile, table, spot.type);
	}
	return 0;
}
