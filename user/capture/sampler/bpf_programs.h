/* Loads the embedded BPF object for a target, and attaches its hooks in the scheduler. */
#pragma once

#include "capture/live/target.h"

struct bpf_programs;

/* Descriptors and shared memory, valid until the programs are freed. */
struct bpf_handles {
	int sample_program;
	int sample_ring, wait_ring, lanes;
	int spaces, rows, waits;
	int exchanges, emulator_slot;
	const char *btf_path; /* the kernel types to load an object against; NULL for all */
	uint32_t cpu_count, ring_bytes, max_parts;
	const volatile __u64 *losses; /* by enum loss_cause */
};

/*
 * To be called only where method_check_bpf() allows it. Follows the target's forks from now on.
 * `info` has the events that are planned.
 */
int bpf_programs_load(const struct record_config *config, const struct target *target,
		      const struct capture_info *info, struct bpf_programs **out,
		      struct error *err);
void bpf_programs_free(struct bpf_programs *programs);

const struct bpf_handles *bpf_programs_handles(const struct bpf_programs *programs);

/* Whether the process is one of the target's, or descends from one. Any thread may ask. */
bool bpf_programs_follow(const struct bpf_programs *programs, pid_t pid);

/* Switches the timing of blocked threads on or off. */
void bpf_programs_set_waits(struct bpf_programs *programs, bool is_on);

/* A descriptor from which to read a struct sleeper for each blocked thread, or -1. */
int bpf_programs_list_sleepers(const struct bpf_programs *programs);
