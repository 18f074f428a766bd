/* Packed steps, and the rows that reach a real BPF map, against the tables that they come from. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <bpf/bpf.h>
#include <cmocka.h>

#include "binary/object_set.h"
#include "binary/unwind/unwind_table.h"
#include "capture/sampler/row_upload.h"

enum {
	PIECE_BYTES = 1 << UNWIND_PIECE_BITS
};

static const char *const LIBRARIES[] = { "/usr/lib/x86_64-linux-gnu/libc.so.6",
					 "/usr/lib32/libc.so.6" };

struct rig {
	struct object_set *objects;
	struct row_upload *upload;
	int map_fd;
};

static struct rig rig_open(uint32_t capacity)
{
	int fd = bpf_map_create(BPF_MAP_TYPE_HASH, NULL, sizeof(struct rows_key),
				sizeof(struct rows_part), capacity, NULL);

	assert_true(fd >= 0);
	return (struct rig){ object_set_new(&(struct object_search){ 0 }),
			     row_upload_new(fd, capacity), fd };
}

static void rig_close(struct rig *rig)
{
	row_upload_free(rig->upload);
	object_set_free(rig->objects);
	close(rig->map_fd);
}

static struct object *open_library(struct rig *rig, const char *path, struct code_segment *code)
{
	struct object *object =
		object_set_recorded_file(rig->objects, path, &(struct build_id){ 0 });

	assert_true(object_code_segment(object, 0, code));
	return object;
}

static size_t count_parts(const struct rig *rig)
{
	struct rows_key key;
	size_t count = 0;

	while (bpf_map_get_next_key(rig->map_fd, count ? &key : NULL, &key) == 0)
		count++;
	return count;
}

static void assert_same_rule(const struct unwind_rule *found, const struct unwind_rule *wanted)
{
	struct unwind_rule flagged = *found;

	flagged.flags |= wanted->flags & UNWIND_32_BIT; /* a walk knows its own word size */
	assert_int_equal(found->kind, wanted->kind);
	if (wanted->kind == UNWIND_CFA)
		assert_memory_equal(&flagged, wanted, sizeof(*wanted));
}

static void check_address(struct rig *rig, struct object *object, uint64_t addr)
{
	struct rows_key key = { row_upload_table(rig->upload, object), addr >> PAGE_BITS, 0 };
	struct rows_part part = { 0 };
	struct unwind_rule found;
	uint32_t step = STEP_UNKNOWN;

	for (; addr % PAGE_BYTES >= part.end; key.part++)
		assert_int_equal(bpf_map_lookup_elem(rig->map_fd, &key, &part), 0);
	for (size_t i = 0; i < ROWS_PER_PART && part.rows[i] >> STEP_BITS <= addr % PAGE_BYTES; i++)
		step = part.rows[i] & STEP_MASK;
	assert_int_not_equal(step, STEP_UNKNOWN);
	if (step_is_whole_rule(step))
		found = part.whole_rules[step - STEP_FIRST_WHOLE];
	else
		step_unpack(step, object_info(object)->is_32_bit ? 4 : 8, &found);
	assert_same_rule(&found, unwind_table_find(object_unwind_table(object, addr), addr));
}

static void a_packed_step_unpacks_to_its_rule(UNUSED void **state)
{
	unsigned seed = 1, packed = 0;

	for (int i = 0; i < 200000; i++) {
		int word = i % 2 ? 4 : 8;
		struct unwind_rule rule = {
			.kind = UNWIND_CFA,
			.flags = (word == 4 ? UNWIND_32_BIT : 0) | (rand_r(&seed) % 16 ? 0 : UNWIND_SIGNAL),
			.cfa_reg = ROLE_SP - rand_r(&seed) % 3,
			.cfa_offset = (rand_r(&seed) % (1 << rand_r(&seed) % 17) - 2) * 4,
			.ra_place = rand_r(&seed) % 16 ? PLACE_AT_CFA : PLACE_AT_SP,
			.ra_offset = (int16_t)(rand_r(&seed) % 16 ? -word : -2 * word),
			.fp_place = rand_r(&seed) % 3,
			.base_place = rand_r(&seed) % 3,
		}, unpacked;

		rule.fp_offset = (int16_t)(rule.fp_place ? 8 - rand_r(&seed) % 22 * 4 : 0);
		rule.base_offset = (int16_t)(rule.base_place ? 8 - rand_r(&seed) % 22 * 4 : 0);
		if (step_pack(&rule) == STEP_UNKNOWN)
			continue;
		step_unpack(step_pack(&rule), word, &unpacked);
		assert_same_rule(&unpacked, &rule);
		packed++;
	}
	assert_true(packed > 10000);
}

static void the_map_has_the_rule_of_every_address(UNUSED void **state)
{
	struct rig rig = rig_open(1 << 12);

	for (size_t i = 0; i < ARRAY_SIZE(LIBRARIES); i++) {
		struct code_segment code;
		struct object *object = open_library(&rig, LIBRARIES[i], &code);

		for (uint64_t addr = code.addr; addr < code.addr + code.size; addr += 13) {
			row_upload_piece(rig.upload, object, addr);
			check_address(&rig, object, addr);
		}
	}
	rig_close(&rig);
}

static void a_full_map_makes_way_for_what_is_needed_now(UNUSED void **state)
{
	struct rig rig = rig_open(128);
	struct code_segment code;
	struct object *object = open_library(&rig, LIBRARIES[0], &code);
	unsigned seed = 1;

	assert_true(code.size > 2 * 128 * PAGE_BYTES);
	for (int i = 0; i < 2000; i++) {
		uint64_t addr = code.addr + rand_r(&seed) % code.size;

		row_upload_piece(rig.upload, object, addr);
		check_address(&rig, object, addr);
	}
	rig_close(&rig);
}

static void a_forgotten_object_leaves_no_rows_and_no_table(UNUSED void **state)
{
	struct rig rig = rig_open(1 << 12);
	struct code_segment code, other_code;
	struct object *object = open_library(&rig, LIBRARIES[0], &code);
	struct object *other = open_library(&rig, LIBRARIES[1], &other_code);
	uint32_t table = row_upload_table(rig.upload, object);

	row_upload_piece(rig.upload, other, other_code.addr);
	size_t parts_of_other = count_parts(&rig);
	for (uint64_t addr = code.addr; addr < code.addr + code.size; addr += PIECE_BYTES)
		row_upload_piece(rig.upload, object, addr);
	assert_true(count_parts(&rig) > parts_of_other);

	row_upload_forget(rig.upload, object);
	assert_int_equal(count_parts(&rig), parts_of_other);
	check_address(&rig, other, other_code.addr);
	assert_true(row_upload_table(rig.upload, object) > table);
	rig_close(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_packed_step_unpacks_to_its_rule),
		cmocka_unit_test(the_map_has_the_rule_of_every_address),
		cmocka_unit_test(a_full_map_makes_way_for_what_is_needed_now),
		cmocka_unit_test(a_forgotten_object_leaves_no_rows_and_no_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
