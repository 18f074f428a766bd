#include "capture/live/row_upload.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/array.h"
#include "base/idmap.h"
#include "base/intern.h"
#include "base/log.h"
#include "binary/unwind/unwind_table.h"

enum {
	BATCH_PARTS = 256,
	MAX_RETRIES = 3
};

struct row_upload {
	int map_fd;
	struct unwind_rule *rules;
	struct intern *rule_ids;
	struct idmap uploaded;	   /* by table and first page */
	struct rows_key **keys_of; /* for each table, a growable array */
	bool is_full;

	uint32_t batched;
	struct rows_key keys[BATCH_PARTS];
	struct rows_part parts[BATCH_PARTS];
};

/* Reads a table's rows in order, with their rules numbered as in the BPF array. */
struct row_source {
	const struct unwind_table *table;
	const uint32_t *rule_ids;
	size_t next;
	uint32_t rule; /* in force before the next row */
};

static uint32_t rule_id(struct row_upload *upload, const struct unwind_rule *rule)
{
	uint32_t id = intern_bytes(upload->rule_ids, rule, sizeof(*rule));

	if (id < MAX_RULES)
		upload->rules[id] = *rule;
	else
		upload->is_full = true;
	return id;
}

struct row_upload *row_upload_new(int rows_map_fd, struct unwind_rule *rules)
{
	struct row_upload *upload = NEW(struct row_upload);

	upload->map_fd = rows_map_fd;
	upload->rules = rules;
	upload->rule_ids = intern_new();
	rule_id(upload, &(struct unwind_rule){ .kind = UNWIND_NO_RULE });
	return upload;
}

void row_upload_free(struct row_upload *upload)
{
	if (!upload)
		return;
	intern_free(upload->rule_ids);
	idmap_clear(&upload->uploaded);
	array_for_each(keys, upload->keys_of)
		arrfree(*keys);
	arrfree(upload->keys_of);
	free(upload);
}

static void send_batch(struct row_upload *upload)
{
	/* The kernel refills its pool of elements from an interrupt, which a batch can outrun. */
	for (uint32_t done = 0, retries = 0; done < upload->batched && !upload->is_full;) {
		uint32_t count = upload->batched - done;
		int status = bpf_map_update_batch(upload->map_fd, &upload->keys[done],
						  &upload->parts[done], &count, NULL);

		done += count;
		retries = count ? 0 : retries + 1;
		upload->is_full = status < 0 && (status != -ENOMEM || retries > MAX_RETRIES);
	}
	upload->batched = 0;
}

static uint64_t next_row_addr(const struct row_source *source)
{
	const struct unwind_table *table = source->table;

	return source->next < arrlenu(table->rows) ? table->base + table->rows[source->next].offset
						   : UINT64_MAX;
}

static void take_row(struct row_source *source)
{
	source->rule = source->rule_ids[source->table->rows[source->next++].rule];
}

/* Fills a part with the rows from `addr` to the end of its page, or as many as fit. */
static void fill_part(struct rows_part *part, struct row_source *source, uint64_t addr)
{
	uint64_t page = rounddown(addr, PAGE_BYTES);
	size_t count = 0;

	do {
		while (next_row_addr(source) <= addr)
			take_row(source);
		part->rows[count++] = (addr - page) << ROW_RULE_BITS | source->rule;
		addr = MIN(next_row_addr(source), page + PAGE_BYTES);
	} while (addr < page + PAGE_BYTES && count < ROWS_PER_PART);

	part->end = addr - page;
	for (; count < ROWS_PER_PART; count++)
		part->rows[count] = part->rows[count - 1];
}

static void upload_piece(struct row_upload *upload, struct object *object, uint64_t addr,
			 uint64_t end)
{
	static const struct unwind_table no_rows;
	const struct unwind_table *table = object_unwind_table(object, addr) ?: &no_rows;
	struct rows_key key = { .table = table_id_of(object) };

	while (arrlenu(upload->keys_of) <= key.table)
		arrput(upload->keys_of, NULL);

	AUTO_FREE uint32_t *rule_ids = xcalloc(arrlenu(table->rules), sizeof(*rule_ids));
	for (size_t i = 0; i < arrlenu(table->rules); i++)
		rule_ids[i] = rule_id(upload, &table->rules[i]);

	struct row_source source = { table, rule_ids, 0, 0 };
	while (addr < end && !upload->is_full) {
		struct rows_part *part = &upload->parts[upload->batched];

		key.part = addr % PAGE_BYTES ? key.part + 1 : 0;
		key.page = addr >> PAGE_BITS;
		fill_part(part, &source, addr);
		addr = rounddown(addr, PAGE_BYTES) + part->end;
		upload->keys[upload->batched++] = key;
		arrput(upload->keys_of[key.table], key);
		if (upload->batched == BATCH_PARTS)
			send_batch(upload);
	}
}

void row_upload_segment(struct row_upload *upload, struct object *object,
			const struct code_segment *segment)
{
	struct rows_key key = { table_id_of(object), 0, segment->addr >> PAGE_BITS };
	uint32_t *is_done = idmap_slot(&upload->uploaded, idmap_pair(key.table, key.page));

	if (*is_done != NO_ID || upload->is_full)
		return;
	*is_done = true;

	uint64_t end = segment->addr + segment->size;
	for (uint64_t addr = rounddown(segment->addr, PAGE_BYTES), next; addr < end; addr = next) {
		next = MIN(end, ((addr >> UNWIND_PIECE_BITS) + 1) << UNWIND_PIECE_BITS);
		upload_piece(upload, object, addr, next);
	}
	send_batch(upload);
	if (upload->is_full)
		log_debug("no room in the kernel for the unwind rows of %s",
			  object_info(object)->path);
}

void row_upload_forget(struct row_upload *upload, const struct object *object)
{
	uint32_t table = table_id_of(object);

	if (table >= arrlenu(upload->keys_of))
		return;
	array_for_each(key, upload->keys_of[table]) {
		bpf_map_delete_elem(upload->map_fd, key);
		idmap_remove(&upload->uploaded, idmap_pair(table, key->page));
	}
	arrfree(upload->keys_of[table]);
}
