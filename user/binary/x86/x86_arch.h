/* The tables of x86-64 and of i386, which share most of their parts. */
#pragma once

#include "binary/arch.h"

extern const struct arch x86_64_arch, x86_32_arch;
