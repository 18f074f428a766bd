#include "capture/x86_emulator/emulator_program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>

#include "x86_emulate.skel.h"

enum {
	OPS_PER_FILE = 16 /* a table has room for so many fewer files than operations */
};

struct emulator_program {
	struct x86_emulate_bpf *skeleton;
	struct op_memory memory;
};

static size_t bytes_of(const struct bpf_map *map)
{
	return (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
}

static void *share(const struct bpf_map *map, int flags)
{
	void *memory = mmap(NULL, bytes_of(map), PROT_READ | PROT_WRITE, MAP_SHARED | flags,
			    bpf_map__fd(map), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static int load(struct x86_emulate_bpf *skeleton, const struct bpf_handles *sampler,
		uint32_t capacity)
{
	if (bpf_map__reuse_fd(skeleton->maps.exchanges, sampler->exchanges) < 0)
		return -1;
	skeleton->rodata->op_capacity = capacity;
	bpf_map__set_max_entries(
		skeleton->maps.code_spans,
		MIN(capacity / OPS_PER_FILE, bpf_map__max_entries(skeleton->maps.code_spans)));
	bpf_map__set_max_entries(skeleton->maps.code_ops, capacity);
	bpf_map__set_max_entries(skeleton->maps.code_slots, capacity);
	bpf_map__set_max_entries(skeleton->maps.emulators,
				 bpf_map__max_entries(skeleton->maps.exchanges));
	return x86_emulate_bpf__load(skeleton);
}

struct bpf_image emulator_program_image(void)
{
	struct bpf_image image;

	image.bytes = x86_emulate_bpf__elf_bytes(&image.size);
	return image;
}

int emulator_program_load(const struct bpf_handles *sampler, uint32_t capacity,
			  struct emulator_program **out, struct error *err)
{
	AUTO(emulator_program) *program = NEW(struct emulator_program);
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = sampler->btf_path);
	struct x86_emulate_bpf *skeleton = program->skeleton = x86_emulate_bpf__open_opts(&options);

	if (!skeleton || load(skeleton, sampler, capacity) < 0)
		return error_from_errno(err,
					"the kernel refused the branch emulator (-v shows why)");

	/* Every page of a hash table is soon touched. */
	program->memory =
		(struct op_memory){ share(skeleton->maps.code_ops, 0),
				    share(skeleton->maps.code_slots, MAP_POPULATE), capacity };
	if (!program->memory.ops || !program->memory.slots)
		return error_from_errno(err, "cannot map the branch emulator's table");
	*out = TAKE(program);
	return 0;
}

int emulator_program_start(const struct emulator_program *program,
			   const struct bpf_handles *sampler, struct error *err)
{
	int slot = 0, fd = bpf_program__fd(program->skeleton->progs.emulate);

	if (bpf_map_update_elem(sampler->emulator_slot, &slot, &fd, BPF_ANY) < 0)
		return error_from_errno(err, "cannot start the branch emulator");
	return 0;
}

void emulator_program_free(struct emulator_program *program)
{
	if (!program)
		return;
	if (program->memory.ops)
		munmap(program->memory.ops, bytes_of(program->skeleton->maps.code_ops));
	if (program->memory.slots)
		munmap(program->memory.slots, bytes_of(program->skeleton->maps.code_slots));
	x86_emulate_bpf__destroy(program->skeleton);
	free(program);
}

struct op_memory emulator_program_memory(const struct emulator_program *program)
{
	return program->memory;
}

bool emulator_program_add_file(struct emulator_program *program, uint64_t file,
			       struct trace_span span)
{
	return bpf_map__update_elem(program->skeleton->maps.code_spans, &file, sizeof(file), &span,
				    sizeof(span), BPF_ANY) == 0;
}

void emulator_program_remove_file(struct emulator_program *program, uint64_t file)
{
	bpf_map__delete_elem(program->skeleton->maps.code_spans, &file, sizeof(file), 0);
}
