#include "process/address_space.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

enum {
	ADDRESSES = 20000, /* room for enough mappings to make a tree three levels high */
	SPACES = 4,
};

/* What is at each address. Every insertion has an object of its own. */
struct model {
	struct {
		struct object *object;
		uint64_t file_offset;
	} bytes[ADDRESSES + 1];
};

static void assert_matches(struct address_space *space, const struct model *model)
{
	const struct mapping *above = NULL;

	for (uint64_t addr = ADDRESSES + 1; addr-- > 0;) {
		const struct mapping *found = address_space_find(space, addr);

		assert_ptr_equal(found ? found->object : NULL, model->bytes[addr].object);
		if (found) {
			assert_in_range(addr, found->start, found->end - 1);
			assert_int_equal(found->file_offset + addr - found->start,
					 model->bytes[addr].file_offset);
			above = found;
		}
		assert_ptr_equal(address_space_first_ending_after(space, addr), above);
	}
}

static void insert_at_random(struct address_space *space, struct model *model, char *object,
			     unsigned *seed)
{
	uint64_t start = rand_r(seed) % ADDRESSES;
	uint64_t size = rand_r(seed) % (rand_r(seed) % 3000 ? 12 : ADDRESSES);
	struct mapping mapping = { start, MIN(start + size, ADDRESSES), rand_r(seed),
				   (struct object *)object };

	address_space_find(space, start); /* so that there is a recent result to go stale */
	address_space_insert(space, &mapping);
	for (uint64_t addr = start; addr < mapping.end; addr++) {
		model->bytes[addr].object = mapping.object;
		model->bytes[addr].file_offset = mapping.file_offset + addr - start;
	}

	const struct mapping *found = address_space_find(space, start);

	assert_ptr_equal(found ? found->object : NULL, model->bytes[start].object);
}

static void insertions_and_copies_match_the_model(void **state UNUSED)
{
	static char objects[100000];
	AUTO_FREE struct model *models = xcalloc(SPACES, sizeof(*models));
	struct address_space *spaces[SPACES];
	unsigned seed = 1;

	for (int i = 0; i < SPACES; i++)
		spaces[i] = address_space_new();
	for (size_t step = 0; step < sizeof(objects); step++) {
		int which = rand_r(&seed) % SPACES, other = (which + 1) % SPACES;

		insert_at_random(spaces[which], &models[which], &objects[step], &seed);
		if (step % 2000)
			continue;
		assert_matches(spaces[other], &models[other]);
		address_space_free(spaces[other]);
		spaces[other] = address_space_copy(spaces[which]);
		models[other] = models[which];
	}
	for (int i = 0; i < SPACES; i++) {
		assert_matches(spaces[i], &models[i]);
		address_space_free(spaces[i]);
	}
}

static void one_mapping_can_replace_all(void **state UNUSED)
{
	AUTO(address_space) *space = address_space_new();

	for (uint64_t start = 200000; start > 0; start -= 2)
		address_space_insert(space, &(struct mapping){ .start = start, .end = start + 1 });

	AUTO(address_space) *copy = address_space_copy(space);

	address_space_insert(space, &(struct mapping){ .start = 0, .end = UINT64_MAX });
	assert_int_equal(address_space_find(space, 1000)->end, UINT64_MAX);
	assert_null(address_space_find(space, UINT64_MAX));
	assert_int_equal(address_space_find(copy, 1000)->end, 1001);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(insertions_and_copies_match_the_model),
		cmocka_unit_test(one_mapping_can_replace_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
