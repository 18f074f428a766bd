/* Loads the BPF branch emulator, and puts it where the sampler will call it. */
#pragma once

#include "capture/sampler/bpf_programs.h"
#include "capture/sampler/btf_subset.h"
#include "capture/x86_emulator/op_table.h"

struct emulator_program;

struct bpf_image emulator_program_image(void);

/* `capacity` is that of its table. It traces nothing until it is started. */
int emulator_program_load(const struct bpf_handles *sampler, uint32_t capacity,
			  struct emulator_program **out, struct error *err);
void emulator_program_free(struct emulator_program *program);
DEFINE_AUTO(emulator_program)

/* Makes it the one that the sampler calls. Any earlier one ends with its last trace. */
int emulator_program_start(const struct emulator_program *program,
			   const struct bpf_handles *sampler, struct error *err);

/* For its table; shared with BPF. */
struct op_memory emulator_program_memory(const struct emulator_program *program);

/* Tells BPF where a file's code lies, by the identity that BPF reported. False if it is full. */
bool emulator_program_add_file(struct emulator_program *program, uint64_t file,
			       struct trace_span span);
void emulator_program_remove_file(struct emulator_program *program, uint64_t file);
