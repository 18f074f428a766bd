/* x86-64 instructions as steps of the data-flow analysis. */
#pragma once

#include "binary/data/data_step.h"

extern const struct arch_data x86_64_data;
