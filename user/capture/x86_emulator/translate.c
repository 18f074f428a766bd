/* Control flow, and what becomes of the instructions that nothing models. */
#include "capture/x86_emulator/translate.h"

#include <linux/perf_event.h>

#include "bpf/trace_end.h"
#include "capture/x86_emulator/translation.h"

static uint8_t flags_from_zydis(ZydisAccessedFlagsMask mask)
{
	return (mask & ZYDIS_CPUFLAG_OF ? FLAG_OVERFLOW : 0) |
	       (mask & ZYDIS_CPUFLAG_CF ? FLAG_CARRY : 0) |
	       (mask & ZYDIS_CPUFLAG_ZF ? FLAG_ZERO : 0) |
	       (mask & ZYDIS_CPUFLAG_SF ? FLAG_SIGN : 0);
}

static ZydisAccessedFlagsMask defined_flags(const ZydisAccessedFlags *flags)
{
	return flags->modified | flags->set_0 | flags->set_1;
}

static void restart(struct translation *tr)
{
	tr->count = tr->temp_count = tr->vector_temp_count = 0;
	tr->displaced_ops = 0;
	tr->failed = false;
}

static void stop(struct translation *tr, enum trace_end end)
{
	restart(tr);
	EMIT(tr, OP_STOP, .aux = end);
}

static int32_t displacement(struct translation *tr)
{
	return translation_displace(tr, (int64_t)(tr->instruction->target - tr->instruction->addr));
}

static void translate_conditional(struct translation *tr)
{
	const ZydisDecodedInstruction *decoded = &tr->instruction->decoded;
	bool is_jrcxz = decoded->mnemonic == ZYDIS_MNEMONIC_JRCXZ;

	/* The rest are jecxz, xbegin and the loop instructions. */
	tr->failed |= !is_jrcxz && decoded->opcode >= 0x90;
	EMIT(tr, is_jrcxz ? OP_BRANCH_IF_CLEAR : OP_BRANCH, .dst = PERF_BR_COND, .a = SCALAR_IP,
	     .imm = displacement(tr), .aux = translation_condition(tr));
}

static void push_return_address(struct translation *tr)
{
	uint8_t next = EMIT(tr, OP_ADDRESS, .size = 8, .dst = translation_temp(tr), .a = SCALAR_IP,
			    .imm = tr->instruction->length);

	EMIT(tr, OP_STORE, .size = 8, .dst = next, .a = CPU_SP, .imm = -8, .aux = -8);
}

static void translate_return(struct translation *tr)
{
	uint8_t target =
		EMIT(tr, OP_LOAD, .size = 8, .dst = translation_temp(tr), .a = CPU_SP, .aux = 8);

	tr->failed |= translation_mnemonic(tr) != ZYDIS_MNEMONIC_RET;
	if (tr->operand_count)
		EMIT(tr, OP_ADDRESS, .size = 8, .dst = CPU_SP, .a = CPU_SP,
		     .imm = (int32_t)tr->operands[0]->imm.value.u);
	EMIT(tr, OP_JUMP, .dst = PERF_BR_RET, .a = target);
}

static void translate_transfer(struct translation *tr)
{
	const ZydisDecodedInstruction *decoded = &tr->instruction->decoded;
	uint8_t target;

	/* Intel and AMD disagree about an operand-size prefix here, unless REX.W undoes it. */
	tr->failed |= decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
		      (decoded->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE && !decoded->raw.rex.W);
	switch (tr->instruction->flow) {
	case FLOW_CONDITIONAL:
		translate_conditional(tr);
		break;
	case FLOW_JUMP:
		EMIT(tr, OP_JUMP, .dst = PERF_BR_UNCOND, .a = SCALAR_IP, .imm = displacement(tr));
		break;
	case FLOW_INDIRECT_JUMP:
		EMIT(tr, OP_JUMP, .dst = PERF_BR_IND, .a = translation_read(tr, tr->operands[0]));
		break;
	case FLOW_CALL:
		push_return_address(tr);
		EMIT(tr, OP_JUMP, .dst = PERF_BR_CALL, .a = SCALAR_IP, .imm = displacement(tr));
		break;
	case FLOW_INDIRECT_CALL:
		target = translation_read(tr, tr->operands[0]);
		tr->failed |= target == CPU_SP;
		push_return_address(tr);
		EMIT(tr, OP_JUMP, .dst = PERF_BR_IND_CALL, .a = target);
		break;
	default:
		translate_return(tr);
		break;
	}
}

/* Whether an instruction's listed operands are all that it changes, and say where. */
static bool has_bounded_effects(const ZydisDecodedInstruction *decoded)
{
	if (decoded->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ||
	    (decoded->cpu_flags->modified | decoded->cpu_flags->set_1) & ZYDIS_CPUFLAG_DF)
		return false;
	if (decoded->mnemonic == ZYDIS_MNEMONIC_PAUSE)
		return !decoded->raw.rex.B; /* else AMD takes it for an exchange */
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_BITBYTE: /* a bit's number can reach past its memory operand */
		return decoded->mnemonic == ZYDIS_MNEMONIC_BT || decoded->raw.modrm.mod == 3 ||
		       decoded->mnemonic == ZYDIS_MNEMONIC_BSF ||
		       decoded->mnemonic == ZYDIS_MNEMONIC_BSR;
	case ZYDIS_CATEGORY_PKU:
		return decoded->mnemonic == ZYDIS_MNEMONIC_RDPKRU;
	case ZYDIS_CATEGORY_XSAVE:
		return decoded->mnemonic == ZYDIS_MNEMONIC_XGETBV;
	case ZYDIS_CATEGORY_SYSTEM:
		return decoded->mnemonic == ZYDIS_MNEMONIC_RDTSC ||
		       decoded->mnemonic == ZYDIS_MNEMONIC_RDTSCP;
	case ZYDIS_CATEGORY_AMX_TILE:
	case ZYDIS_CATEGORY_AVX512_VP2INTERSECT: /* writes a second mask */
	case ZYDIS_CATEGORY_CLZERO:
	case ZYDIS_CATEGORY_ENQCMD:
	case ZYDIS_CATEGORY_IO:
	case ZYDIS_CATEGORY_IOSTRINGOP:
	case ZYDIS_CATEGORY_MOVDIR:
	case ZYDIS_CATEGORY_PADLOCK:
	case ZYDIS_CATEGORY_POP:
	case ZYDIS_CATEGORY_SGX:
	case ZYDIS_CATEGORY_STRINGOP:
	case ZYDIS_CATEGORY_UINTR:
	case ZYDIS_CATEGORY_VTX:
	case ZYDIS_CATEGORY_XSAVEOPT:
		return false;
	default:
		return decoded->mnemonic != ZYDIS_MNEMONIC_FXRSTOR &&
		       decoded->mnemonic != ZYDIS_MNEMONIC_FXRSTOR64 &&
		       decoded->mnemonic != ZYDIS_MNEMONIC_XEND &&
		       decoded->mnemonic != ZYDIS_MNEMONIC_XABORT;
	}
}

static void forget_memory(struct translation *tr, operand_ref operand)
{
	unsigned size = operand->size / 8;
	struct trace_op store = { .code = OP_VECTOR_STORE, .size = size, .dst = VECTOR_UNKNOWN };

	tr->failed |= operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN || !size ||
		      size > VECTOR_BYTES || (size > 8 && size % 8);
	if (size < 8) {
		store.code = OP_STORE;
		store.dst = EMIT(tr, OP_FORGET, .dst = translation_temp(tr));
	}
	translation_access(tr, operand, store);
}

/* Returns the bit of a vector register, which is left to the caller. */
static uint32_t forget_register(struct translation *tr, ZydisRegister reg)
{
	int scalar = scalar_number(reg), vector = vector_number(reg);

	tr->failed |= ZydisRegisterGetClass(reg) == ZYDIS_REGCLASS_SEGMENT;
	if (scalar >= 0)
		EMIT(tr, OP_FORGET, .dst = scalar);
	return vector >= 0 ? 1U << vector : 0;
}

/* Memory comes first, while the registers of its address are still known. */
static void forget_outputs(struct translation *tr)
{
	const struct x86_instruction *instruction = tr->instruction;
	operand_ref end = instruction->operands + instruction->decoded.operand_count;
	ZydisMnemonic mnemonic = translation_mnemonic(tr);
	uint32_t vectors = 0;

	restart(tr);
	tr->failed = !has_bounded_effects(&instruction->decoded);
	for (operand_ref operand = instruction->operands; operand < end; operand++)
		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    operand_is_memory(operand))
			forget_memory(tr, operand);
	for (operand_ref operand = instruction->operands; operand < end; operand++)
		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
			vectors |= forget_register(tr, operand->reg.value);
	if (mnemonic == ZYDIS_MNEMONIC_VZEROUPPER || mnemonic == ZYDIS_MNEMONIC_VZEROALL)
		vectors = 0xffff;
	if (mnemonic == ZYDIS_MNEMONIC_WRFSBASE)
		EMIT(tr, OP_FORGET, .dst = SCALAR_FS);
	if (!tr->count || tr->ops[tr->count - 1].code != OP_FORGET)
		EMIT(tr, OP_FORGET, .dst = SCALAR_DISCARD);
	tr->ops[tr->count - 1].imm = (int32_t)vectors;
	/* Zydis 4.0 lists only some of the flags that vptest and its like change. */
	tr->ops[tr->count - 1].flags = tr->flags ? SPOILED(FLAG_ALL) : 0;
}

static void begin(struct translation *tr)
{
	const struct x86_instruction *instruction = tr->instruction;
	const ZydisAccessedFlags *flags = instruction->decoded.cpu_flags;

	for (size_t i = 0; i < instruction->decoded.operand_count_visible; i++)
		if (instruction->operands[i].encoding != ZYDIS_OPERAND_ENCODING_MASK)
			tr->operands[tr->operand_count++] = &instruction->operands[i];
	tr->size = tr->operand_count ? operand_size(tr->operands[0]) : 0;
	tr->flags = flags_from_zydis(defined_flags(flags)) |
		    SPOILED(flags_from_zydis(flags->undefined));
}

size_t translate_instruction(const struct x86_instruction *instruction,
			     struct trace_op ops[MAX_OPS_PER_INSTRUCTION], uint16_t *displaced_ops)
{
	struct translation tr = { .instruction = instruction, .ops = ops };

	begin(&tr);
	if (instruction->flow == FLOW_SYSTEM)
		stop(&tr, TRACE_SYSTEM_CALL);
	else if (instruction->flow == FLOW_STOP)
		stop(&tr, TRACE_UNMODELLED);
	else if (instruction->flow != FLOW_NEXT)
		translate_transfer(&tr);
	else if (!(translate_integer(&tr) || translate_vector(&tr)) || tr.failed)
		forget_outputs(&tr);
	if (tr.failed)
		stop(&tr, TRACE_UNMODELLED);
	*displaced_ops = tr.displaced_ops;
	return tr.count;
}

struct trace_op translate_continuation(uint32_t place)
{
	return (struct trace_op){ .place = place, .code = OP_JUMP, .a = SCALAR_IP };
}
