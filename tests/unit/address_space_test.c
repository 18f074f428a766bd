#include "process/address_space.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "binary/object_set.h"

enum {
	ADDRESSES = 20000, /* room for enough mappings to make a tree three levels high */
	SPACES = 4,
	INSERTIONS = 100000,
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

static void insert_at_random(struct address_space *space, struct model *model,
			     struct object *object, unsigned *seed)
{
	uint64_t start = rand_r(seed) % ADDRESSES;
	uint64_t size = rand_r(seed) % (rand_r(seed) % 3000 ? 12 : ADDRESSES);
	struct mapping mapping = { start, MIN(start + size, ADDRESSES), rand_r(seed), object };

	address_space_find(space, start); /* so that there is a recent result to go stale */
	address_space_insert(space, &mapping);
	for (uint64_t addr = start; addr < mapping.end; addr++) {
		model->bytes[addr].object = mapping.object;
		model->bytes[addr].file_offset = mapping.file_offset + addr - start;
	}

	const struct mapping *found = address_space_find(space, start);

	assert_ptr_equal(found ? found->object : NULL, model->bytes[start].object);
}

/* A file that is missing has no reason to linger, so it is due as soon as it has no owner. */
static struct object *new_object(struct object_set *set, uint64_t number)
{
	struct live_file file = { .pid = -1, .tid = -1, .path = "/gone", .inode = number };

	return object_set_live_file(set, &file);
}

/* Closes what the set says has no owner. Exactly those objects that some model maps must remain. */
static void assert_owned_as_in(struct object_set *set, const struct model *models, size_t count)
{
	AUTO_FREE bool *is_mapped = xcalloc(object_set_count(set), sizeof(*is_mapped));

	for (const struct model *model = models; model < models + count; model++)
		for (size_t addr = 0; addr < ADDRESSES; addr++)
			if (model->bytes[addr].object)
				is_mapped[object_info(model->bytes[addr].object)->index] = true;
	for (struct object *object; (object = object_set_next_unowned(set));)
		object_set_close(set, object);
	for (uint32_t index = 0; index < object_set_count(set); index++)
		assert_int_equal(object_set_at(set, index) != NULL, is_mapped[index]);
}

static void insertions_and_copies_match_the_model(void **state UNUSED)
{
	AUTO(object_set) *set = object_set_new(&(struct object_search){ 0 });
	AUTO_FREE struct model *models = xcalloc(SPACES, sizeof(*models));
	struct address_space *spaces[SPACES];
	unsigned seed = 1;

	for (int i = 0; i < SPACES; i++)
		spaces[i] = address_space_new();
	for (size_t step = 0; step < INSERTIONS; step++) {
		int which = rand_r(&seed) % SPACES, other = (which + 1) % SPACES;

		insert_at_random(spaces[which], &models[which], new_object(set, step), &seed);
		if (step % 500 == 0)
			assert_owned_as_in(set, models, SPACES);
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
		assert_owned_as_in(set, models + i + 1, SPACES - i - 1);
	}

	/* The indexes of closed objects were used again. */
	assert_in_range(object_set_count(set), 1, INSERTIONS / 5);
}

static void one_mapping_can_replace_all(void **state UNUSED)
{
	AUTO(object_set) *set = object_set_new(&(struct object_search){ 0 });
	struct object *object = object_set_unknown(set);
	AUTO(address_space) *space = address_space_new();

	for (uint64_t start = 200000; start > 0; start -= 2)
		address_space_insert(space, &(struct mapping){ start, start + 1, 0, object });

	AUTO(address_space) *copy = address_space_copy(space);

	address_space_insert(space, &(struct mapping){ 0, UINT64_MAX, 0, object });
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
