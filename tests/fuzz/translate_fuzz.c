/* Any bytes, as code for the branch emulator's table. */
#include "capture/x86_emulator/op_table.h"

enum {
	CAPACITY = 1 << 9
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct trace_op ops[CAPACITY];
	uint32_t slots[CAPACITY * TRACE_SLOTS_PER_OP] = { 0 };
	struct op_table table = { .memory = { ops, slots, CAPACITY } };
	struct x86_code code = { .bytes = data, .size = size };

	for (uint32_t place = 0; place < size && !table.is_full; place++)
		op_table_explore(&table, &code, place, size);
	/* The interpreter must never run on past the last operation. */
	if (size && ops[table.count - 1].code != OP_JUMP && ops[table.count - 1].code != OP_STOP)
		abort();
	op_table_clear(&table);
	return 0;
}
