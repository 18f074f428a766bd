/* Walks a copied stack in user space, by the same rows and the same step as the BPF program. */
#pragma once

#include "capture/event.h"

/*
 * Appends to the growable array `*frames`, up to `max_depth` in all, a runtime address within each
 * frame's current instruction, starting with the frame that the copy's registers describe.
 */
enum stack_end walker_walk(struct address_space *space, const struct stack_copy *copy,
			   size_t max_depth, uint64_t **frames);

/* Whether a walk must stop in the object. Its frame pointers could only be guessed at. */
bool walker_lacks_file(const struct object *object);
