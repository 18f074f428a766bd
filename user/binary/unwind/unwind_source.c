#include "binary/unwind/unwind_source.h"

#include "base/radix_sort.h"

enum {
	/* How many empty or malformed entries in a row are passed over in search of a function. */
	MAX_PASSED_OVER = 64
};

void unwind_source_release(struct unwind_source *source)
{
	if (source->operations && source->operations->free)
		source->operations->free(source->self);
}

static bool read_bounds(const struct unwind_source *source, const struct unwind_builder *builder,
			size_t index, struct address_range *out)
{
	return source->operations->bounds_of(source->self, index, out) &&
	       unwind_builder_accepts(builder, out->start, out->end - out->start);
}

/* The index of the last function that starts at or below `addr`, or else of the first above it. */
static size_t index_from(const struct unwind_source *source, const struct unwind_builder *builder,
			 uint64_t addr)
{
	size_t begun = bisect(i, source->function_count,
			      source->operations->start_of(source->self, i) <= addr);
	struct address_range bounds;

	for (size_t back = 1; back <= MIN(begun, MAX_PASSED_OVER); back++)
		if (read_bounds(source, builder, begun - back, &bounds))
			return begun - back;
	return begun;
}

void unwind_source_compile(const struct unwind_source *source, struct unwind_builder *builder)
{
	AUTO_ARRAY struct address_range *added = NULL;
	size_t passed_over = 0;

	for (size_t i = index_from(source, builder, builder->window.start);
	     i < source->function_count && passed_over < MAX_PASSED_OVER; i++) {
		struct address_range bounds;

		if (!read_bounds(source, builder, i, &bounds)) {
			passed_over += source->operations->start_of(source->self, i) >=
				       builder->window.end;
			continue;
		}

		bool is_new = !unwind_builder_function(builder, bounds.start);
		struct address_range open = { unwind_builder_layer_end(builder),
					      builder->window.end };

		if (is_new)
			arrput(added, bounds);
		if (is_new && address_ranges_overlap(bounds, open))
			source->operations->add_rows_of(source->self, i, builder);
		if (bounds.start >= builder->window.end)
			break;
	}
	unwind_builder_merge(builder, LAYER_UNDER);
	array_for_each(function, added)
		arrput(builder->functions, *function);
	radix_sort(builder->functions, arrlenu(builder->functions), sizeof(*builder->functions));
}

bool unwind_source_function(const struct unwind_source *source,
			    const struct unwind_builder *builder, uint64_t addr,
			    struct address_range *out)
{
	size_t index = index_from(source, builder, addr);

	return index < source->function_count && read_bounds(source, builder, index, out) &&
	       address_range_holds(*out, addr);
}
