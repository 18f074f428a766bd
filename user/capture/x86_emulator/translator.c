#include "capture/x86_emulator/translator.h"

#include <string.h>

#include "base/array.h"
#include "bpf/trace_end.h"

enum {
	MAX_KEY_BYTES = 7,
	MAX_PATTERNS = 1 << 14,
	READ_BYTES = MAX_KEY_BYTES + sizeof(int32_t) + sizeof(uint64_t),
};

/*
 * An instruction is a head, a displacement and a tail. The head is its prefixes, opcode and
 * addressing bytes, which settle the sizes of the other two, so no head is the start of another.
 * The displacement is that of a memory operand or a branch, and the tail is any other immediate.
 */
struct instruction_layout {
	uint8_t head, displacement, tail; /* sizes */
};

struct instruction_pattern {
	uint32_t first_op;
	uint16_t displaced_ops; /* a bit for each whose imm is to have the displacement added */
	struct instruction_layout layout;
	uint8_t op_count, flow, lead;
};

void translator_clear(struct translator *translator)
{
	memset(translator->head_sizes, 0, sizeof(translator->head_sizes));
	idmap_clear(&translator->pattern_by_key);
	arrfree(translator->patterns);
	arrfree(translator->ops);
}

/* Up to seven bytes, as a number. */
static uint64_t low_bytes(const uint8_t *bytes, unsigned count)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return word & ~(UINT64_MAX << count * 8);
}

/* A head of one byte opens with that byte, and any other with its first two. */
static uint32_t opening_hash(const uint8_t *bytes, unsigned head_size)
{
	return idmap_hash(low_bytes(bytes, MIN(head_size, 2))) >> (32 - OPENING_HASH_BITS);
}

/* Leads to some pattern with that head, which is the only one if it has no tail. */
static uint64_t head_key(const uint8_t *bytes, unsigned size)
{
	return low_bytes(bytes, size) << 8 | size;
}

static uint64_t whole_key(const uint8_t *bytes, struct instruction_layout layout)
{
	uint64_t tail = low_bytes(bytes + layout.head + layout.displacement, layout.tail);

	return head_key(bytes, layout.head) | tail << 8 << layout.head * 8 | layout.tail << 4;
}

static int32_t displacement_of(const uint8_t *bytes, struct instruction_layout layout)
{
	uint32_t bits = low_bytes(bytes + layout.head, layout.displacement);

	return layout.displacement == 1 ? (int8_t)bits : (int32_t)bits;
}

/* Operations hold the displacement plus the instruction's length, and that must not overflow. */
static bool is_in_reach(int32_t displacement)
{
	return displacement < INT32_MAX - ZYDIS_MAX_INSTRUCTION_LENGTH;
}

/* False for an instruction that cannot be a pattern. AVX-512 scales its displacements. */
static bool find_layout(const ZydisDecodedInstruction *decoded, struct instruction_layout *out)
{
	const ZydisDecodedInstructionRaw *raw = &decoded->raw;

	if (raw->disp.size) {
		out->head = raw->disp.offset;
		out->displacement = raw->disp.size / 8;
	} else {
		out->head = raw->imm[0].size ? raw->imm[0].offset : decoded->length;
		out->displacement = raw->imm[0].is_relative ? raw->imm[0].size / 8 : 0;
	}
	out->tail = decoded->length - out->head - out->displacement;
	return (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
		decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX) &&
	       (out->displacement <= 1 || out->displacement == sizeof(int32_t)) &&
	       out->head + out->tail <= MAX_KEY_BYTES;
}

static void keep_pattern(struct translator *translator, const uint8_t *bytes,
			 const ZydisDecodedInstruction *decoded, struct instruction_pattern pattern,
			 const struct trace_op *ops)
{
	struct instruction_layout layout;

	if (!find_layout(decoded, &layout) || !is_in_reach(displacement_of(bytes, layout)))
		return;
	if (arrlenu(translator->patterns) == MAX_PATTERNS)
		translator_clear(translator);
	translator->head_sizes[opening_hash(bytes, layout.head)] |= 1 << layout.head;
	*idmap_slot(&translator->pattern_by_key, head_key(bytes, layout.head)) =
		arrlenu(translator->patterns);
	*idmap_slot(&translator->pattern_by_key, whole_key(bytes, layout)) =
		arrlenu(translator->patterns);
	pattern.layout = layout;
	pattern.first_op = arrlenu(translator->ops);
	arrput(translator->patterns, pattern);
	for (unsigned i = 0; i < pattern.op_count; i++) {
		arrput(translator->ops, ops[i]);
		if (pattern.displaced_ops >> i & 1)
			arrlast(translator->ops).imm -= displacement_of(bytes, layout);
	}
}

static const struct instruction_pattern *find_pattern(const struct translator *translator,
						      const uint8_t *bytes)
{
	unsigned sizes = translator->head_sizes[opening_hash(bytes, 1)] |
			 translator->head_sizes[opening_hash(bytes, 2)];
	uint32_t id = NO_ID;

	for (; sizes && id == NO_ID; sizes &= sizes - 1)
		id = idmap_get(&translator->pattern_by_key, head_key(bytes, __builtin_ctz(sizes)));
	if (id != NO_ID && translator->patterns[id].layout.tail)
		id = idmap_get(&translator->pattern_by_key,
			       whole_key(bytes, translator->patterns[id].layout));
	return id == NO_ID ? NULL : &translator->patterns[id];
}

static bool copy_pattern(const struct translator *translator, const uint8_t *bytes, uint32_t place,
			 struct trace_op *ops, struct translated *out)
{
	const struct instruction_pattern *pattern = find_pattern(translator, bytes);

	if (!pattern || !is_in_reach(displacement_of(bytes, pattern->layout)))
		return false;

	struct instruction_layout layout = pattern->layout;
	int32_t displacement = displacement_of(bytes, layout);
	uint8_t length = layout.head + layout.displacement + layout.tail;
	for (unsigned i = 0; i < pattern->op_count; i++) {
		ops[i] = translator->ops[pattern->first_op + i];
		ops[i].place = place;
		ops[i].imm += pattern->displaced_ops >> i & 1 ? displacement : 0;
	}
	*out = (struct translated){ pattern->lead ? (uint64_t)place + length + displacement : 0,
				    length, pattern->op_count, pattern->flow, pattern->lead };
	return true;
}

static struct translated describe(const struct x86_instruction *instruction, uint8_t op_count)
{
	const ZydisDecodedInstruction *decoded = &instruction->decoded;
	struct translated result = { 0, instruction->length, op_count, instruction->flow,
				     LEAD_NOWHERE };

	if (decoded->raw.imm[0].is_relative) {
		result.lead = LEAD_CODE;
		result.target = instruction->target;
	} else if ((result.flow == FLOW_INDIRECT_JUMP || result.flow == FLOW_INDIRECT_CALL) &&
		   decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE) {
		result.lead = LEAD_POINTER;
		result.target = instruction->addr + result.length + decoded->raw.disp.value;
	}
	return result;
}

struct translated translator_run(struct translator *translator, const struct x86_code *code,
				 uint32_t place, struct trace_op ops[MAX_OPS_PER_INSTRUCTION])
{
	uint64_t offset = place - code->addr;
	/* Patterns are matched a word at a time, so not in the last few bytes of the code. */
	bool may_match = offset < code->size && code->size - offset >= READ_BYTES;
	struct x86_instruction instruction;
	struct translated result;
	uint16_t displaced_ops;

	if (may_match && copy_pattern(translator, code->bytes + offset, place, ops, &result))
		return result;
	if (!x86_decode(code, place, &instruction)) {
		ops[0] = (struct trace_op){ .place = place,
					    .code = OP_STOP,
					    .aux = TRACE_UNMODELLED };
		return (struct translated){ .op_count = 1, .flow = FLOW_STOP };
	}
	result = describe(&instruction, translate_instruction(&instruction, ops, &displaced_ops));

	struct instruction_pattern pattern = { .displaced_ops = displaced_ops,
					       .op_count = result.op_count,
					       .flow = result.flow,
					       .lead = result.lead };
	if (may_match)
		keep_pattern(translator, code->bytes + offset, &instruction.decoded, pattern, ops);
	return result;
}
