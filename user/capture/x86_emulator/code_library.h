/*
 * The translated code that the emulator has, file by file, and the room that it takes.
 *
 * A BPF map cannot grow, and its memory is all taken at once. So the table starts at a size that
 * suits the code in sight, and when it is nearly full the emulator is loaded again with a new one.
 * That is a larger copy, unless much of the old one was for files that are gone: then it is empty,
 * and what still runs is translated afresh. No operation ever changes under a running trace.
 */
#pragma once

#include "capture/x86_emulator/emulator_program.h"

struct code_library;

/* Capacities are as in struct op_table. `sampler` is borrowed. */
int code_library_open(const struct bpf_handles *sampler, uint32_t capacity, uint32_t max_capacity,
		      struct code_library **out, struct error *err);
void code_library_free(struct code_library *library);

/* The table stays at this address for the library's life. */
struct op_table *code_library_table(struct code_library *library);

/* Renews the table if it needs that and can have it. Earlier spans may then be void. */
void code_library_make_room(struct code_library *library, uint64_t now_ms);

/* Whether under half of the room that it may ever have is taken. */
bool code_library_has_room_to_spare(const struct code_library *library);

/* The places of a file's code; all zeros if there are none left for it. */
struct trace_span code_library_span(struct code_library *library, const struct object *object);

/* Counts the operations that the table has gained since the last call as this file's. */
void code_library_charge(struct code_library *library, const struct object *object);

/* Tells BPF that the file which it knows by `identity` is this one, which has a span. */
void code_library_publish(struct code_library *library, const struct object *object,
			  uint64_t identity);
bool code_library_has_published(const struct code_library *library, uint64_t identity);

/* Withdraws a file from BPF. Its operations and places are won back when the table is renewed. */
void code_library_forget(struct code_library *library, const struct object *object);

/* How many bytes from the start of a file hold all its code. */
uint64_t code_extent_of(const struct object *object);
