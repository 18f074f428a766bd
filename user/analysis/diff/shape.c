#include "analysis/diff/shape.h"

#include <xxhash.h>

static bool shape_at(const struct profile *profile, const struct code *code, uint64_t addr,
		     struct instruction_shape *out)
{
	uint32_t object = profile->functions[code->function].object;
	struct code_span span;
	const struct arch *arch = instruction_set_of(profile, code, &span);

	return arch && arch->shape(arch, span, addr, profile->objects[object].load_base, out);
}

uint32_t *shape_list(const struct profile *profile, const struct code *code, uint64_t start,
		     uint64_t limit)
{
	uint32_t *shapes = NULL;

	for (uint64_t addr = start; addr < limit;) {
		struct instruction_shape shape;

		if (!shape_at(profile, code, addr, &shape)) {
			addr++;
			continue;
		}
		if (!shape.is_padding)
			arrput(shapes, shape.hash);
		addr += shape.length;
	}
	return shapes;
}

bool shape_may_miss(const struct profile *profile, const struct code *code, uint64_t addr)
{
	struct instruction_shape shape;

	return shape_at(profile, code, addr, &shape) && shape.may_miss;
}

uint64_t shape_hash(const uint32_t *shapes)
{
	return XXH3_64bits(shapes, arrlenu(shapes) * sizeof(*shapes)) | 1;
}

uint64_t *shape_grams(const uint32_t *shapes, uint64_t seed)
{
	uint64_t *grams = NULL;

	array_for_each(shape, shapes) {
		uint64_t both = idmap_pair(shape == shapes ? 0 : shape[-1], *shape);

		arrput(grams, XXH3_64bits_withSeed(&both, sizeof(both), seed));
	}
	return grams;
}
