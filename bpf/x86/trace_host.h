/* What the emulator needs from whoever runs it, to be defined after including bpf/x86/trace_run.h.
 */
#pragma once

#include "bpf/x86/trace_state.h"

/* Describes the mapping at `addr`, all but its span. */
SHARED_INLINE bool host_find_region(struct tracer *t, __u64 addr, struct trace_region *out);
SHARED_INLINE bool host_find_span(struct tracer *t, struct trace_region *region);
SHARED_INLINE bool host_read_line(struct tracer *t, __u64 addr, __u8 *out);

/* The table of bpf/x86/trace_op.h. A hash wraps around the slots. */
SHARED_INLINE struct trace_op *host_op(struct tracer *t, __u32 position);
SHARED_INLINE __u32 host_slot(struct tracer *t, __u32 hash);
