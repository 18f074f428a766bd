#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/array.h"
#include "binary/data/data_value.h"
#include "binary/x86/x86.h"
#include "tests/support/made_types.h"

enum {
	LONG = 1,
	NODE,
	NODE_POINTER,
	OTHER,
	OTHER_POINTER,
	LONGS,
	FIRST_FREE
};

/* A node is in %rdi and an other in %rsi at the start; calls return a node; the global is one. */
static struct made_types *make_program(void)
{
	struct made_types *made = made_types_new();

	made->types[LONG] = (struct type){ TYPE_SCALAR, .name = "long", .size = 8 };
	made->types[NODE] = (struct type){ TYPE_STRUCT, "struct", "node", .size = 24 };
	made->types[NODE_POINTER] = (struct type){ TYPE_POINTER, .size = 8, .target = NODE };
	made->types[OTHER] = (struct type){ TYPE_STRUCT, "struct", "other", .size = 40 };
	made->types[OTHER_POINTER] = (struct type){ TYPE_POINTER, .size = 8, .target = OTHER };
	made->types[LONGS] = (struct type){ TYPE_ARRAY, .size = 32, .target = LONG };
	made_types_add_member(made, NODE, "id", 0, LONG);
	made_types_add_member(made, NODE, "next", 8, NODE_POINTER);
	made_types_add_member(made, NODE, "other", 16, OTHER_POINTER);
	made_types_add_member(made, OTHER, "first", 0, LONG);
	made_types_add_member(made, OTHER, "rest", 8, LONGS);
	arrput(made->bindings, ((struct binding){ MADE_CODE_ADDR, MADE_CODE_ADDR,
						  .type = NODE_POINTER, .reg = CPU_DI }));
	arrput(made->bindings, ((struct binding){ MADE_CODE_ADDR, MADE_CODE_ADDR,
						  .type = OTHER_POINTER, .reg = CPU_SI }));
	made->global_type = NODE;
	made->return_type = NODE_POINTER;
	return made;
}

/* `expected` is the field that the code's last access touches, or NULL if that cannot be known. */
static void check_last_access(const char *bytes, size_t size, const char *expected)
{
	AUTO(made_types) *made = make_program();
	AUTO(data_code) *code = made_code(bytes, size);
	AUTO_FREE struct touched *touched = data_flow_run(&made->context, code);
	size_t last = arrlenu(code->steps) - 1;

	while (!code->steps[last].touches_data)
		last--;

	struct datum datum = touched[last].datum;
	AUTO_FREE char *field =
		type_field_name(made->context.source.types, datum.spot.type, datum.spot.offset);
	assert_int_equal(datum.outcome == DATA_RESOLVED, expected != NULL);
	assert_string_equal(field ?: "", expected ?: "");
}

#define CHECK(bytes, expected) check_last_access(bytes, sizeof(bytes) - 1, expected)

#define RAX_FROM_RDI "\x48\x89\xf8"
#define RAX_FROM_RSI "\x48\x89\xf0"
#define LOAD_8_RAX "\x48\x8b\x48\x08" /* mov 8(%rax), %rcx */
#define LOAD_8_RDI "\x48\x8b\x4f\x08"
#define JE(distance) "\x74" distance
#define JNE(distance) "\x75" distance
#define CALL "\xe8\x00\x10\x00\x00"

static void types_follow_moves_loads_and_calls(void **state UNUSED)
{
	CHECK(RAX_FROM_RDI LOAD_8_RAX, "next");
	CHECK("\x48\x8b\x47\x10" LOAD_8_RAX, "rest");		  /* mov 16(%rdi), %rax */
	CHECK("\x48\x8d\x47\x08" LOAD_8_RAX, "other");		  /* lea 8(%rdi), %rax */
	CHECK("\x48\x8d\x05\xf9\x7f\x00\x00" LOAD_8_RAX, "next"); /* lea global(%rip), %rax */
	CHECK(CALL LOAD_8_RAX, "next");
	CHECK(CALL LOAD_8_RDI, NULL);
	CHECK("\x89\xf8" LOAD_8_RAX, NULL); /* mov %edi, %eax */
}

static void types_survive_on_the_stack_until_overwritten(void **state UNUSED)
{
	/* push %rdi; ...; mov (%rsp), %rdi */
	CHECK("\x57" CALL "\x48\x8b\x3c\x24" LOAD_8_RDI, "next");
	CHECK("\x57\x89\x4c\x24\x04\x48\x8b\x3c\x24" LOAD_8_RDI, NULL); /* mov %ecx, 4(%rsp) */
}

static void paths_must_agree(void **state UNUSED)
{
	CHECK(RAX_FROM_RDI JE("\x04") "\x48\x8b\x47\x08" LOAD_8_RAX, "next");
	CHECK(RAX_FROM_RDI JE("\x03") RAX_FROM_RSI LOAD_8_RAX, NULL);
	CHECK(RAX_FROM_RDI JE("\x02") "\x31\xc0" LOAD_8_RAX, "next");  /* xor %eax, %eax */
	CHECK(RAX_FROM_RDI "\x48\x0f\x44\xc6" LOAD_8_RAX, NULL);       /* cmove %rsi, %rax */
	CHECK(RAX_FROM_RDI LOAD_8_RAX RAX_FROM_RSI JNE("\xf7"), NULL); /* spoilt on the way back */
}

static void offsets_past_the_type_need_an_array(void **state UNUSED)
{
	CHECK("\x48\x8b\x47\x20", NULL);				    /* mov 32(%rdi), %rax */
	CHECK("\x48\x8b\x47\xf8", NULL);				    /* mov -8(%rdi), %rax */
	CHECK("\x90\x48\x83\xc7\x18\x48\x8b\x47\xf8" JNE("\xf6"), "other"); /* add $24, %rdi */
	CHECK("\x48\x8b\x44\xd7\x08", NULL);				    /* 8(%rdi,%rdx,8) */
	CHECK("\x48\x8d\x14\x52\x48\x8b\x44\xd7\x08", "next"); /* after tripling %rdx */
	CHECK("\x48\x8b\x44\xd6\x08", "rest");		       /* 8(%rsi,%rdx,8) */
}

static void check_suspects(const char *bytes, size_t size, const uint16_t *flags, uint32_t step,
			   bool has_others)
{
	AUTO(data_code) *code = made_code(bytes, size);
	struct suspects suspects = data_code_suspects(code, arrlenu(code->steps) - 1, flags);

	assert_int_equal(suspects.count ? suspects.steps[0] : NO_ID, step);
	assert_int_equal(suspects.has_others, has_others);
}

#define SUSPECT(bytes, ...) check_suspects(bytes "\xc3", sizeof(bytes), __VA_ARGS__)
#define COMPARE_MEMORY "\x48\x39\x07"

static void a_sample_is_charged_to_what_ran_before(void **state UNUSED)
{
	const uint16_t equal = ZYDIS_CPUFLAG_ZF, unequal = 0;

	SUSPECT(LOAD_8_RDI, NULL, 0, false);
	SUSPECT(LOAD_8_RDI RAX_FROM_RDI, NULL, NO_ID, true);
	SUSPECT("\xff\x17", NULL, NO_ID, true); /* call *(%rdi), and so a return */
	SUSPECT(COMPARE_MEMORY JE("\x40"), NULL, 0, false);
	SUSPECT(COMPARE_MEMORY JE("\x06") LOAD_8_RDI "\xc3\x90", NULL, 0, false);
	SUSPECT(JE("\x04") LOAD_8_RDI, NULL, 1, true);
	SUSPECT(JE("\x04") LOAD_8_RDI, &equal, 1, true);
	SUSPECT(JE("\x04") LOAD_8_RDI, &unequal, 1, false);
}

/* Flags from the processor's own comparison, against what C says of the same two numbers. */
static void jumps_go_as_their_conditions_say(void **state UNUSED)
{
	static const int8_t numbers[] = { INT8_MIN, -1, 0, 1, INT8_MAX };

	for (size_t pair = 0; pair < ARRAY_SIZE(numbers) * ARRAY_SIZE(numbers); pair++) {
		int8_t a = numbers[pair / ARRAY_SIZE(numbers)],
		       b = numbers[pair % ARRAY_SIZE(numbers)];
		const bool holds[] = { a - b != (int8_t)(a - b),
				       (uint8_t)a < (uint8_t)b,
				       a == b,
				       (uint8_t)a <= (uint8_t)b,
				       (int8_t)(a - b) < 0,
				       !__builtin_parity((uint8_t)(a - b)),
				       a < b,
				       a <= b };
		struct cpu_state cpu;

		__asm__("sub $128, %%rsp; cmp %2, %1; pushf; pop %0; lea 128(%%rsp), %%rsp"
			: "=r"(cpu.flags)
			: "q"(a), "q"(b));
		for (uint8_t condition = 0; condition < 16; condition++) {
			AUTO(data_code) *code = made_code((uint8_t[]){ 0x70 + condition, 0 }, 2);

			assert_int_equal(
				code->arch->may_go(code->steps, code->arch->jump_flags(&cpu), true),
				holds[condition / 2] != condition % 2);
		}
	}
}

/* Whatever the unknowns really are, the real result is among the numbers that the value allows. */
static void arithmetic_covers_the_real_result(void **state UNUSED)
{
	AUTO(made_types) *made = made_types_new();
	unsigned seed = 1;

	for (int round = 0; round < 3000; round++) {
		struct value values[3] = { UNKNOWN_VALUE, UNKNOWN_VALUE, value_at(SPACE_NONE, 24) };
		int64_t real[3] = { rand_r(&seed) % 99, rand_r(&seed) % 99, 24 };

		for (uint32_t step = 1; step < 9; step++) {
			int a = rand_r(&seed) % 3, b = rand_r(&seed) % 3,
			    action = rand_r(&seed) % 5;
			int64_t constant = rand_r(&seed) % 17 - 4;

			value_name_unknown(&values[b], step);
			const struct value results[] = {
				value_add(values[a], values[b]),
				value_subtract(values[a], values[b]),
				value_multiply(values[b], constant),
				value_mask(values[a], constant),
				value_meet(made->context.source.types, values[a], values[b]),
			};
			const int64_t reals[] = { real[a] + real[b], real[a] - real[b],
						  real[b] * constant, real[a] & constant,
						  real[constant & 1 ? a : b] };
			struct strided number = results[action].number;

			values[a] = results[action];
			real[a] = reals[action];
			assert_int_equal(number.stride ? (real[a] - number.offset) % number.stride
						       : real[a] - number.offset,
					 0);
		}
	}
}

/* The field that each word of a type belongs to. */
struct model {
	char fields[256][128];
};

static void add_random_struct(struct made_types *made, struct model *models, uint32_t id,
			      unsigned *seed)
{
	static const char *const names[] = { "a", "b", "c" };
	struct type *type = &made->types[id];

	*type = (struct type){ .kind = TYPE_STRUCT };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		uint32_t inner = id > FIRST_FREE && rand_r(seed) % 2
					 ? FIRST_FREE + rand_r(seed) % (id - FIRST_FREE)
					 : LONG;

		type->size += 8 * (rand_r(seed) % 2); /* a hole */
		made_types_add_member(made, id, names[i], type->size, inner);
		for (size_t word = 0; word < made->types[inner].size / 8; word++) {
			const char *rest = models[inner].fields[word];

			if (inner == LONG || *rest)
				snprintf(models[id].fields[type->size / 8 + word], 128, "%s%s%.99s",
					 names[i], *rest ? "." : "", rest);
		}
		type->size += made->types[inner].size;
	}
}

static void fields_match_a_flat_model(void **state UNUSED)
{
	for (unsigned round = 0; round < 50; round++) {
		AUTO(made_types) *made = make_program();
		AUTO_FREE struct model *models = xcalloc(MADE_TYPE_COUNT, sizeof(*models));
		uint32_t outer = FIRST_FREE + 3;
		unsigned seed = round;

		for (uint32_t id = FIRST_FREE; id <= outer; id++)
			add_random_struct(made, models, id, &seed);
		for (uint32_t offset = 0; offset < made->types[outer].size + 8; offset += 4) {
			AUTO_FREE char *field =
				type_field_name(made->context.source.types, outer, offset);

			assert_string_equal(field ?: "", models[outer].fields[offset / 8]);
		}
	}
}

static void shared_places_name_all_their_members(void **state UNUSED)
{
	AUTO(made_types) *made = make_program();
	struct type_table *table = made->context.source.types;
	uint32_t either = FIRST_FREE, flags = FIRST_FREE + 1;
	struct type_spot spot;

	made->types[either] = (struct type){ TYPE_UNION, .size = 24 };
	made_types_add_member(made, either, "node", 0, NODE);
	made_types_add_member(made, either, "pointer", 0, NODE_POINTER);
	made->types[flags] = (struct type){ TYPE_STRUCT, .size = 8 };
	arrput(made->types[flags].members, ((struct type_member){ "low", 0, 8, .type = LONG }));
	arrput(made->types[flags].members, ((struct type_member){ "high", 8, 3, .type = LONG }));

	AUTO_FREE char *both = type_field_name(table, either, 0);
	AUTO_FREE char *bits = type_field_name(table, flags, 0);
	AUTO_FREE char *high = type_field_name(table, flags, 1);
	assert_string_equal(both, "node.id|pointer");
	assert_string_equal(bits, "low|high");
	assert_string_equal(high, "high");
	assert_true(type_find_in_object(table, either, (struct strided){ 0 }, 8, &spot));
	assert_int_equal(spot.leaf, VOID_TYPE);
	assert_true(type_find_in_object(table, either, (struct strided){ 8, 0 }, 8, &spot));
	assert_int_equal(spot.leaf, NODE_POINTER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(types_follow_moves_loads_and_calls),
		cmocka_unit_test(types_survive_on_the_stack_until_overwritten),
		cmocka_unit_test(paths_must_agree),
		cmocka_unit_test(offsets_past_the_type_need_an_array),
		cmocka_unit_test(a_sample_is_charged_to_what_ran_before),
		cmocka_unit_test(jumps_go_as_their_conditions_say),
		cmocka_unit_test(arithmetic_covers_the_real_result),
		cmocka_unit_test(fields_match_a_flat_model),
		cmocka_unit_test(shared_places_name_all_their_members),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
