/* The stubs in an x86 PLT, and the relocations that fill the slots they jump through. */
#pragma once

#include "binary/elf/elf_plt.h"

extern const struct arch_linking x86_64_linking, x86_32_linking;
