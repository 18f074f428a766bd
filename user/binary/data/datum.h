/* Says what lies at an address that is known in part: in a variable, or behind a typed pointer. */
#pragma once

#include "binary/data/type_path.h"
#include "binary/elf/elf_data.h"
#include "profile/data_outcome.h"

/* What all the functions of an object share. */
struct data_context {
	struct object *object;
	struct type_source source;
	struct got got;
};

struct datum {
	struct type_spot spot; /* all zeros unless it is resolved */
	uint64_t variable;     /* the key of a struct variable, or 0 */
	uint8_t outcome;       /* enum data_outcome */
	uint8_t region;	       /* enum memory_region */
	bool holds_thread_base;
};

/* In any space but the frame. */
struct datum datum_of_static(const struct data_context *context, enum space space,
			     struct strided at, unsigned size);

struct datum datum_of_pointee(const struct data_context *context, uint32_t pointee,
			      struct strided within, unsigned size);

/*
 * Of two answers, whether the one from where the address lies is better than the one from the type
 * of the pointer to it. Each is in the types of its own context.
 */
bool datum_prefers_place(const struct data_context *place_context, const struct datum *by_place,
			 const struct data_context *pointer_context,
			 const struct datum *by_pointer);
