/* Unwind rows for Go code on x86, from the frame sizes in its function table. */
#pragma once

#include "binary/unwind/unwind_go.h"

void x86_go_add_function(struct unwind_builder *builder, struct go_function *function,
			 enum go_role role);
