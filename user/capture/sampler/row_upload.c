#include "capture/sampler/row_upload.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/array.h"
#include "base/idmap.h"
#include "binary/unwind/unwind_table.h"
#include "capture/walker.h"

enum {
	MAX_RETRIES = 3
};

struct uploaded_piece {
	uint64_t id;
	struct rows_key *keys; /* growable array */
};

struct row_upload {
	int map_fd;
	uint32_t room; /* for more parts */
	uint32_t last_table;
	struct idmap table_by_object; /* by the object's index */

	struct uploaded_piece *pieces;
	struct idmap piece_by_id;
	size_t evictions;
};

/* Reads a table's rows in order. */
struct row_source {
	const struct unwind_table *table;
	size_t next;
};

struct row_upload *row_upload_new(int rows_map_fd, uint32_t capacity)
{
	struct row_upload *upload = NEW(struct row_upload);

	upload->map_fd = rows_map_fd;
	upload->room = capacity;
	upload->last_table = FIRST_TABLE - 1;
	return upload;
}

void row_upload_free(struct row_upload *upload)
{
	if (!upload)
		return;
	array_for_each(piece, upload->pieces)
		arrfree(piece->keys);
	arrfree(upload->pieces);
	idmap_clear(&upload->piece_by_id);
	idmap_clear(&upload->table_by_object);
	free(upload);
}

uint32_t row_upload_table(struct row_upload *upload, const struct object *object)
{
	if (!object_has_unwind_data(object))
		return walker_lacks_file(object) ? TABLE_MISSING : TABLE_NONE;

	uint32_t *table = idmap_slot(&upload->table_by_object, object_info(object)->index);
	if (*table == NO_ID)
		*table = ++upload->last_table;
	return *table;
}

static uint64_t next_row_addr(const struct row_source *source)
{
	const struct unwind_table *table = source->table;

	return table && source->next < arrlenu(table->rows)
		       ? table->base + table->rows[source->next].offset
		       : UINT64_MAX;
}

/* Moves on to `addr`, and returns the rule in force there. */
static const struct unwind_rule *rule_at(struct row_source *source, uint64_t addr)
{
	static const struct unwind_rule no_rule = { .kind = UNWIND_NO_RULE };
	const struct unwind_table *table = source->table;

	while (next_row_addr(source) <= addr)
		source->next++;
	return source->next ? &table->rules[table->rows[source->next - 1].rule] : &no_rule;
}

/* STEP_UNKNOWN if the rule has to be kept whole, and the part has no room for another such. */
static uint32_t step_in_part(struct rows_part *part, const struct unwind_rule *rule,
			     size_t *whole_count)
{
	uint32_t step = step_pack(rule);

	for (size_t i = 0; step == STEP_UNKNOWN && i < WHOLE_RULES_PER_PART; i++) {
		if (i == *whole_count)
			part->whole_rules[(*whole_count)++] = *rule;
		if (memcmp(&part->whole_rules[i], rule, sizeof(*rule)) == 0)
			step = STEP_FIRST_WHOLE + i;
	}
	return step;
}

/* Fills a part with the rows from `addr` to the end of its page, or as many as fit. */
static void fill_part(struct rows_part *part, struct row_source *source, uint64_t addr)
{
	uint64_t page = rounddown(addr, PAGE_BYTES);
	size_t count = 0, whole_count = 0;

	for (uint32_t step; addr < page + PAGE_BYTES && count < ROWS_PER_PART &&
			    (step = step_in_part(part, rule_at(source, addr), &whole_count));
	     addr = MIN(next_row_addr(source), page + PAGE_BYTES))
		part->rows[count++] = (addr - page) << STEP_BITS | step;

	part->end = addr - page;
	for (; count && count < ROWS_PER_PART; count++)
		part->rows[count] = part->rows[count - 1];
}

static void add_page(struct rows_part **parts, uint32_t table, struct row_source *source,
		     uint64_t page)
{
	for (uint32_t index = 0, offset = 0; offset < PAGE_BYTES && index < MAX_PARTS_PER_PAGE;
	     index++) {
		struct rows_part *part = arraddnptr(*parts, 1);

		*part = (struct rows_part){ .key = { table, page >> PAGE_BITS, index } };
		fill_part(part, source, page + offset);
		offset = part->end;
	}
}

/* A growable array. */
static struct rows_part *make_parts(uint32_t table, struct object *object, uint64_t object_addr)
{
	struct row_source source = { object_unwind_table(object, object_addr), 0 };
	uint64_t start = object_addr >> UNWIND_PIECE_BITS << UNWIND_PIECE_BITS;
	struct rows_part *parts = NULL;
	struct code_segment code;

	for (uint64_t page = start; (page - start) >> UNWIND_PIECE_BITS == 0; page += PAGE_BYTES)
		if (object_code_segment(object, page, &code) && code.addr < page + PAGE_BYTES)
			add_page(&parts, table, &source, page);
	return parts;
}

static void delete_piece(struct row_upload *upload, size_t index)
{
	struct uploaded_piece *piece = &upload->pieces[index];

	array_for_each(key, piece->keys)
		bpf_map_delete_elem(upload->map_fd, key);
	upload->room += arrlenu(piece->keys);
	arrfree(piece->keys);
	*idmap_slot(&upload->piece_by_id, arrlast(upload->pieces).id) = index;
	idmap_remove(&upload->piece_by_id, piece->id);
	arrdelswap(upload->pieces, index);
}

static bool send_parts(int map_fd, const struct rows_key *keys, const struct rows_part *parts)
{
	/* The kernel refills its pool of elements from an interrupt, which a batch can outrun. */
	for (uint32_t done = 0, retries = 0; done < arrlenu(keys);) {
		uint32_t count = arrlenu(keys) - done;
		int status = bpf_map_update_batch(map_fd, &keys[done], &parts[done], &count, NULL);

		done += count;
		retries = count ? 0 : retries + 1;
		if (status < 0 && (status != -ENOMEM || retries > MAX_RETRIES))
			return false;
	}
	return true;
}

void row_upload_piece(struct row_upload *upload, struct object *object, uint64_t object_addr)
{
	uint32_t table = row_upload_table(upload, object);
	struct uploaded_piece piece = { idmap_pair(table, object_addr >> UNWIND_PIECE_BITS), NULL };

	if (table < FIRST_TABLE || idmap_get(&upload->piece_by_id, piece.id) != NO_ID)
		return;

	/* Which pieces are in use is known only to the CPUs' caches, and those keep their steps. */
	AUTO_ARRAY struct rows_part *parts = make_parts(table, object, object_addr);
	while (upload->room < arrlenu(parts) && arrlenu(upload->pieces))
		delete_piece(upload, upload->evictions++ % arrlenu(upload->pieces));
	if (upload->room < arrlenu(parts))
		return;

	array_for_each(part, parts)
		arrput(piece.keys, part->key);
	upload->room -= arrlenu(parts);
	*idmap_slot(&upload->piece_by_id, piece.id) = arrlenu(upload->pieces);
	arrput(upload->pieces, piece);
	if (!send_parts(upload->map_fd, piece.keys, parts))
		delete_piece(upload, arrlenu(upload->pieces) - 1);
}

void row_upload_forget(struct row_upload *upload, const struct object *object)
{
	uint32_t index = object_info(object)->index;
	uint32_t table = idmap_get(&upload->table_by_object, index);

	if (table == NO_ID)
		return;
	idmap_remove(&upload->table_by_object, index);
	for (size_t i = arrlenu(upload->pieces); i-- > 0;)
		if (upload->pieces[i].id >> 32 == table)
			delete_piece(upload, i);
}
