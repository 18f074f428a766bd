/*
 * Chooses the header of the architecture that the BPF programs are built for. Each defines struct
 * sample_context, RED_ZONE_BYTES, interrupted_user_mode(), store_after_all() and
 * cursor_start().
 */
#pragma once

#if defined(__TARGET_ARCH_x86)
#include "bpf/x86/sample.bpf.h"
#else
#error "the BPF programs do not know this architecture"
#endif
