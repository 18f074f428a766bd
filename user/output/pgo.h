/* Branch records in the forms that profile-guided optimisers read. Each describes one binary. */
#pragma once

#include <stdio.h>

#include "analysis/selection.h"

/*
 * The binary is the file whose selected samples have the most branch records, so --object
 * chooses another. A note names it. These fail if there are no records, or none in a file.
 */
int pgo_write_llvm_profgen(const struct selection *selection, FILE *out, struct error *err);
int pgo_write_bolt(const struct selection *selection, FILE *out, struct error *err);
