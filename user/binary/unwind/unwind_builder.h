/*
 * What the sources of unwind rows write through. Each source adds its rows in address order, as a
 * layer, and then lays that under or over the rows that the table already has.
 */
#pragma once

#include "base/array.h"
#include "binary/elf/elf_layout.h"
#include "binary/unwind/unwind_table.h"
#include "binary/x86/x86.h"
#include "bpf/x86/registers.h"

enum {
	RECENT_RULE_BITS = 11
};

struct unwind_builder {
	const struct elf_layout *layout;
	struct unwind_table *table;
	struct unwind_row *layer; /* growable array */
	struct intern *rule_ids;
	uint32_t recent_rules[1 << RECENT_RULE_BITS]; /* by hash, to spare most interning */
};

enum layer_order {
	LAYER_UNDER, /* only where the table has no rule */
	LAYER_OVER,
};

void unwind_builder_start(struct unwind_builder *builder, const struct elf_layout *layout);

/* The table, or NULL if it has no rows. */
struct unwind_table *unwind_builder_finish(struct unwind_builder *builder);

/* Whether the range is code in the file, within reach of the table's base. Rows must be. */
bool unwind_builder_accepts(const struct unwind_builder *builder, uint64_t start, uint64_t size);

/* The code from `addr` to the end of its segment, for decoding. */
struct x86_code unwind_builder_code_at(const struct unwind_builder *builder, uint64_t addr);

/* Adds to the layer, less any part that lies below the layer's end. */
void unwind_builder_add(struct unwind_builder *builder, uint64_t start, uint64_t end,
			struct unwind_rule rule);
void unwind_builder_merge(struct unwind_builder *builder, enum layer_order order);

/* Functions come in any order, and are sorted when the layer is merged. */
void unwind_builder_add_function(struct unwind_builder *builder, uint64_t start, uint64_t size);

/* A layer ends with a row of rule 0. */
static inline uint64_t unwind_builder_layer_end(const struct unwind_builder *builder)
{
	return builder->table->base + (builder->layer ? arrlast(builder->layer).offset : 0);
}

/* Sorts records by the uint32_t that each starts with, in linear time. */
void unwind_sort_by_offset(void *records, size_t count, size_t size);

/* The rule of code that has `depth` bytes on the stack below its return address. */
static inline struct unwind_rule unwind_rule_at_depth(unsigned word_size, int32_t depth)
{
	return (struct unwind_rule){
		.kind = UNWIND_CFA,
		.flags = word_size == 4 ? UNWIND_32_BIT : 0,
		.cfa_reg = CPU_SP,
		.cfa_offset = depth + (int32_t)word_size,
		.ra_place = PLACE_AT_CFA,
		.ra_offset = (int16_t)-word_size,
	};
}

static inline struct unwind_rule unwind_rule_of_kind(enum unwind_kind kind)
{
	return (struct unwind_rule){ .kind = kind };
}

/* Of the stack, which in x32 code is wider than a pointer. */
static inline unsigned unwind_word_size(const struct unwind_builder *builder)
{
	return builder->layout->header.e_machine == EM_386 ? 4 : 8;
}
