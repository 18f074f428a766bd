/* A small x86 program whose loops and odds a test chooses, run and sampled into a profile. */
#pragma once

#include "analysis/view.h"

/*
 *	main:	nop			pick:	jne rare
 *	first:	nop			join:	nop
 *		jne first			ret
 *	second:	nop			rare:	nop		inlined from `helper`
 *		call pick			jmp join
 *		jne second
 *		jmp main
 *
 * Each instruction's line in toy.c is one more than its offset from TOY_MAIN.
 */
enum toy_address {
	TOY_MAIN = 0x1000,
	TOY_FIRST = 0x1001,
	TOY_FIRST_JUMP = 0x1002,
	TOY_SECOND = 0x1004,
	TOY_CALL = 0x1005,
	TOY_SECOND_JUMP = 0x100a,
	TOY_AGAIN = 0x100c,
	TOY_PICK = 0x100e,
	TOY_JOIN = 0x1010,
	TOY_RETURN = 0x1011,
	TOY_RARE = 0x1012,
	TOY_RARE_JUMP = 0x1013,
	TOY_END = 0x1015,
};

struct toy_options {
	unsigned first_trips, second_trips;
	unsigned trip_spread; /* `first` makes up to this many trips more, evenly distributed */
	unsigned rare_percent;
	uint64_t slow_addr; /* takes `slowness` times as long as another instruction */
	unsigned slowness;
	uint64_t unknown_addr; /* emulated traces stop before this instruction */
	unsigned samples;
	bool is_hardware; /* records lie before the sample and have cycles, but no types */
	bool lacks_code, lacks_cycles;
	const char *event;
};

struct toy {
	struct profile *profile;
	struct selection *selection;
};

struct toy *toy_new(const struct toy_options *options);
void toy_free(struct toy *toy);
DEFINE_AUTO(toy)
