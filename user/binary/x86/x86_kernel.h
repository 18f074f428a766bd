/* What is known of the x86-64 kernel's code, and how to hide in a copy where it was placed. */
#pragma once

#include "binary/kernel/kernel_arch.h"

extern const struct arch_kernel x86_64_kernel;
