/* Copies unwind rows into the BPF maps, a code segment at a time, when samples first need them. */
#pragma once

#include "binary/object.h"
#include "bpf/abi.h"

struct row_upload;

/* `rules` is the BPF program's array of MAX_RULES, mapped into our memory. */
struct row_upload *row_upload_new(int rows_map_fd, struct unwind_rule *rules);
void row_upload_free(struct row_upload *upload);

/*
 * Uploads the segment's rows unless that has been done. Whatever finds no room is left out, and
 * samples that need it go on being finished in user space.
 */
void row_upload_segment(struct row_upload *upload, struct object *object,
			const struct code_segment *segment);

/* Deletes the object's rows. */
void row_upload_forget(struct row_upload *upload, const struct object *object);

static inline uint32_t table_id_of(const struct object *object)
{
	return FIRST_TABLE + object_info(object)->index;
}
