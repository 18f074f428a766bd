#include "binary/unwind/unwind_stubs.h"

#include "binary/unwind/unwind_arch.h"

enum {
	MAX_ENTRY_SIZE = 256, /* must leave room for one more instruction in UNWIND_STUB_REACH */
};

/* A C library needs no other but its loader. Not reading other files' code saves paging it in. */
static bool may_hold_c_library(const struct elf_layout *layout)
{
	struct reader in = elf_extent_reader(elf_layout_segment(layout, PT_DYNAMIC), 0);
	size_t needed_count = 0;

	for (GElf_Dyn entry; elf_layout_next_dynamic(layout, &in, &entry);)
		needed_count += entry.d_tag == DT_NEEDED;
	return needed_count <= 1;
}

struct unwind_stubs unwind_stubs_find(const struct elf_layout *layout)
{
	static const char *const plt_names[PLT_SECTION_COUNT] = { ".plt", ".plt.sec", ".plt.got",
								  ".iplt" };
	struct unwind_stubs stubs = { .may_hold_c_library = may_hold_c_library(layout) };

	for (size_t i = 0; i < PLT_SECTION_COUNT; i++)
		stubs.plts[i] = elf_layout_section(layout->elf, plt_names[i]);
	return stubs;
}

static void add_plt(struct unwind_builder *builder, struct elf_extent section)
{
	struct address_range part =
		address_range_common(elf_extent_range(section), builder->window);

	if (part.start >= part.end || unwind_builder_has_rule(builder, part.start) ||
	    !unwind_builder_accepts(builder, section.addr, section.size))
		return;

	struct code_span code = unwind_builder_code_at(builder, section.addr);

	code.size = section.size;
	unwind_builder_add_whole(builder, code, builder->arch->unwind->add_plt);
	unwind_builder_merge(builder, LAYER_UNDER);
}

/* Old linkers give every library an entry point, at whatever code comes first. */
static bool is_real_entry(const struct unwind_builder *builder, struct code_span code)
{
	return builder->layout->header.e_type == ET_EXEC ||
	       elf_layout_segment(builder->layout, PT_INTERP).bytes ||
	       builder->arch->unwind->starts_program(builder->arch, code);
}

/* Reading on through calls takes in ld.so's _dl_start_user and musl's _start_c. */
static uint64_t end_of_entry_code(const struct unwind_builder *builder, struct code_span code)
{
	uint64_t end = code.addr;
	struct instruction_outline next;

	while (end - code.addr < MAX_ENTRY_SIZE && !unwind_builder_has_rule(builder, end) &&
	       builder->arch->decode(builder->arch, code, end, &next)) {
		end += next.length;
		if (!code_flow_goes_on(next.flow))
			break;
	}
	return end;
}

static void add_entry(struct unwind_builder *builder)
{
	uint64_t entry = builder->layout->header.e_entry;
	const struct address_range *function = unwind_builder_function(builder, entry);
	bool is_described = function && function->start == entry;
	struct code_span code = unwind_builder_code_at(builder, entry);

	if (!entry || !code.bytes ||
	    !(is_described || address_range_holds(builder->window, entry)) ||
	    !is_real_entry(builder, code))
		return;
	unwind_builder_add(builder, entry,
			   is_described ? function->end : end_of_entry_code(builder, code),
			   unwind_rule_of_kind(UNWIND_ROOT));
	unwind_builder_merge(builder, LAYER_OVER);
}

/* A handler returns to its trampoline's first byte, and not every FDE starts a byte early. */
static void widen_signal_frames(struct unwind_builder *builder)
{
	array_for_each(row, builder->rows) {
		uint64_t before = builder->code.start + row->offset - 1;

		if (builder->rules[row->rule].flags & UNWIND_SIGNAL &&
		    unwind_builder_accepts(builder, before, 1))
			unwind_builder_add(builder, before, before + 1, builder->rules[row->rule]);
	}
	unwind_builder_merge(builder, LAYER_UNDER);
}

/* Looks for the pattern at each address from `first` to `last`, which are mostly a few bytes apart.
 */
static void match_pattern(struct unwind_builder *builder, const struct unwind_pattern *pattern,
			  uint64_t first, uint64_t last)
{
	struct code_span code = unwind_builder_code_at(builder, first);

	for (uint64_t at = 0; first + at <= last && at + pattern->size <= code.size; at++) {
		if (code.bytes[at] != (uint8_t)pattern->bytes[0] ||
		    memcmp(code.bytes + at, pattern->bytes, pattern->size) != 0)
			continue;

		uint64_t start = first + at - (pattern->anchor == PATTERN_RETURNED_TO);
		uint64_t end = first + at + pattern->covered_size;

		if (unwind_builder_accepts(builder, start, end - start))
			unwind_builder_add(builder, start, end, *pattern->rule);
	}
}

static void add_library_stubs(struct unwind_builder *builder)
{
	const struct arch_unwind *known = builder->arch->unwind;
	AUTO_ARRAY struct address_range *gaps = unwind_builder_gaps(builder, builder->code);

	for (size_t i = 0; i < known->pattern_count; i++) {
		const struct unwind_pattern *pattern = &known->patterns[i];

		array_for_each(gap, gaps) {
			uint64_t last =
				pattern->anchor == PATTERN_AFTER_FUNCTION ? gap->start : gap->end;

			match_pattern(builder, pattern, MAX(gap->start, builder->window.start),
				      MIN(last, builder->window.end));
		}
		unwind_builder_merge(builder, LAYER_OVER);
	}
}

void unwind_stubs_compile(const struct unwind_stubs *stubs, struct unwind_builder *builder)
{
	for (size_t i = 0; i < PLT_SECTION_COUNT; i++)
		add_plt(builder, stubs->plts[i]);
	add_entry(builder);
	widen_signal_frames(builder);
	if (stubs->may_hold_c_library)
		add_library_stubs(builder);
}
