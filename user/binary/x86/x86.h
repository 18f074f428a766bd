/* The one x86 instruction decoder, for emulation, basic blocks, annotation and data types. */
#pragma once

#include <Zydis/Zydis.h>

#include "binary/arch.h"
#include "bpf/x86/registers.h"

struct x86_instruction {
	uint64_t addr;
	uint64_t target; /* of a direct jump or call */
	enum code_flow flow;
	uint8_t length;
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT]; /* hidden ones too */
};

/* Some code, and where it lies. */
struct x86_code {
	const uint8_t *bytes;
	size_t size;
	uint64_t addr;
	bool is_32_bit;
};

static inline struct x86_code x86_code_in(const struct arch *arch, struct code_span code)
{
	return (struct x86_code){ code.bytes, code.size, code.addr, arch->word_size == 4 };
}

/* False if `addr` is outside the code, or no valid instruction starts there. */
bool x86_decode(const struct x86_code *code, uint64_t addr, struct x86_instruction *out);

/* The same, faster, leaving `operands` unset. */
bool x86_decode_flow(const struct x86_code *code, uint64_t addr, struct x86_instruction *out);

/* AT&T syntax, as perf and objdump print it. Needs the operands. */
void x86_format(const struct x86_instruction *instruction, char *text, size_t size);

/* These are the `decode` and the `format` of struct arch. */
bool x86_outline(const struct arch *arch, struct code_span span, uint64_t addr,
		 struct instruction_outline *out);
bool x86_format_for_listing(const struct arch *arch, struct code_span span, uint64_t addr,
			    char *text, size_t size);

/* The enum cpu_reg that holds all or part of a Zydis register, or -1. */
int x86_cpu_reg(ZydisRegister reg);
