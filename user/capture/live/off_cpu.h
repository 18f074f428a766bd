/*
 * Blocked time. BPF sends each stack once, when a thread first waits in it, and later the time
 * summed under its id. The stack is resolved on arrival and held here until its sums have come.
 */
#pragma once

#include "capture/live/bpf_programs.h"
#include "capture/live/live_maps.h"

struct off_cpu;

/* Sums reach the sink as samples of the event with index `event`. */
struct off_cpu *off_cpu_new(struct bpf_programs *programs, uint16_t event, struct sample_sink sink);
void off_cpu_free(struct off_cpu *off_cpu);

/* Starts timing, and yields the stacks of the threads that are already blocked. */
void off_cpu_start(struct off_cpu *off_cpu, event_fn *yield, void *context);

/* Takes a resolved stack, whose period is its id. */
void off_cpu_hold(struct off_cpu *off_cpu, const struct resolved_sample *stack);
void off_cpu_add(struct off_cpu *off_cpu, const struct wait_sum *sum, bool is_last);

/* Adds what the kernel has not sent, and the waits that had not ended by `end_ns`. */
void off_cpu_finish(struct off_cpu *off_cpu, uint64_t end_ns);
