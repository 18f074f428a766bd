/*
 * What the sources of unwind rows write through. A file has one builder, which works on one window
 * of its code at a time and drops whatever falls outside. Each source adds its rows in address
 * order, as a layer, and then lays that under or over the rows that the window already has.
 */
#pragma once

#include "base/array.h"
#include "base/idmap.h"
#include "binary/arch.h"
#include "binary/elf/elf_layout.h"
#include "binary/unwind/unwind_table.h"

enum {
	RECENT_RULE_BITS = 11
};

/* Its arrays are growable ones. The offsets of its rows count from the start of `code`. */
struct unwind_builder {
	const struct elf_layout *layout;
	const struct arch *arch;
	struct address_range code; /* from the first executable segment to the end of the last */

	struct address_range window;
	struct unwind_row *rows, *layer;
	/* Those that overlap the window, and the nearest on either side, sorted by their starts. */
	struct address_range *functions;

	/* The rules of all windows so far, each once. */
	struct unwind_rule *rules;
	struct intern *rule_ids;
	uint32_t recent_rules[1 << RECENT_RULE_BITS]; /* by hash, to spare most interning */

	/* What unwind_builder_add_whole() has worked out for code that reaches beyond a window. */
	struct unwind_row **kept_layers;
	struct idmap kept_by_start;
};

enum layer_order {
	LAYER_UNDER, /* only where the window has no rule */
	LAYER_OVER,
};

/* Borrows `layout`. */
void unwind_builder_init(struct unwind_builder *builder, const struct elf_layout *layout,
			 const struct arch *arch);
void unwind_builder_release(struct unwind_builder *builder);

/* Starts afresh, on as much of `window` as is code. */
void unwind_builder_start(struct unwind_builder *builder, struct address_range window);

/* From now on, only what is also in `range` is wanted. */
void unwind_builder_narrow(struct unwind_builder *builder, struct address_range range);

/* The rows of the window, which must lie within one piece; or NULL if it has none. */
struct unwind_table *unwind_builder_finish(const struct unwind_builder *builder);

/* Whether the range is code in the file, and its offsets fit a row. */
bool unwind_builder_accepts(const struct unwind_builder *builder, uint64_t start, uint64_t size);

/* The code from `addr` to the end of its segment, for decoding. */
struct code_span unwind_builder_code_at(const struct unwind_builder *builder, uint64_t addr);

/* Adds to the layer, less any part that lies below the layer's end or outside the window. */
void unwind_builder_add(struct unwind_builder *builder, uint64_t start, uint64_t end,
			struct unwind_rule rule);

/*
 * Adds the rows of code that can be understood only as a whole, read from its start. `add` is
 * called for it just once, however many windows it spans.
 */
typedef void unwind_add_fn(struct unwind_builder *builder, struct code_span code);
void unwind_builder_add_whole(struct unwind_builder *builder, struct code_span code,
			      unwind_add_fn *add);

void unwind_builder_merge(struct unwind_builder *builder, enum layer_order order);

/* Whether a layer that has been merged gave the address a rule. */
bool unwind_builder_has_rule(const struct unwind_builder *builder, uint64_t addr);

/* The one of the builder's functions that holds `addr`, or NULL. */
const struct address_range *unwind_builder_function(const struct unwind_builder *builder,
						    uint64_t addr);

/*
 * The stretches of `range` that lie between functions and touch the window, each in full. Two
 * functions that meet have an empty one between them. A growable array, to be freed.
 */
struct address_range *unwind_builder_gaps(const struct unwind_builder *builder,
					  struct address_range range);

/* The lowest address that the layer can still be given a rule for. */
static inline uint64_t unwind_builder_layer_end(const struct unwind_builder *builder)
{
	return arrlenu(builder->layer) ? builder->code.start + arrlast(builder->layer).offset
				       : builder->window.start;
}

static inline struct unwind_rule unwind_rule_of_kind(enum unwind_kind kind)
{
	return (struct unwind_rule){ .kind = kind };
}
