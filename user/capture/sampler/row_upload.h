/*
 * Copies unwind rows into the BPF map, a piece of code at a time, when samples first need them. An
 * object's rows are deleted when it is closed. If the map fills up all the same, other pieces make
 * way, and come back when a sample misses them.
 */
#pragma once

#include "binary/object.h"
#include "bpf/abi.h"

struct row_upload;

/* `capacity` is how many parts the map can hold. */
struct row_upload *row_upload_new(int rows_map_fd, uint32_t capacity);
void row_upload_free(struct row_upload *upload);

/* The `table` of a struct code_range in the object. Tables with rows are never numbered alike. */
uint32_t row_upload_table(struct row_upload *upload, const struct object *object);

/* Uploads the rows of the piece around the address, unless they are there. */
void row_upload_piece(struct row_upload *upload, struct object *object, uint64_t object_addr);

/* Deletes the object's rows. */
void row_upload_forget(struct row_upload *upload, const struct object *object);
