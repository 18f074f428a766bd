/* What /proc and /sys tell of the running kernel's modules. Each is named in brackets: "[ext4]". */
#pragma once

#include "binary/elf/build_id.h"

/* The runtime address of its code; 0 if that is hidden, or there is no such module. */
uint64_t kernel_module_base(const char *name);

/* If `name` is NULL, that of the kernel proper. Empty if it is not known. */
struct build_id kernel_module_build_id(const char *name);
