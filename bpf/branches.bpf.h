/* Adds branch records to a sample: the hardware's, or those of the emulator, whose host this is. */
#pragma once

#include "bpf/trace_run.h"
#include "bpf/vma.bpf.h"
#include "bpf/x86.bpf.h"

enum {
	MAX_INODE_BYTES = 2048,
	VDSO_FILE = 1, /* stands for a file's identity */
};

struct emulator {
	struct tracer tracer;
	struct vma_search search;
	__u64 inode[MAX_INODE_BYTES / 8];
};

/* The loader sizes these four, if branches are emulated. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct emulator));
} emulators SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u64)); /* a file's identity */
	__uint(value_size, sizeof(struct trace_span));
} code_spans SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct trace_op));
} code_ops SEC(".maps");

/* An array's entries take 8 bytes at least, so each holds two slots. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, TRACE_SLOTS_PER_OP * sizeof(__u32));
} code_slots SEC(".maps");

static __always_inline struct emulator *this_emulator(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&emulators, &cpu);
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

static __always_inline __u64 change_time_of(const struct inode *inode)
{
	if (bpf_core_field_exists(inode->i_ctime_sec))
		return inode->i_ctime_sec << 32 | (inode->i_ctime_nsec & ~I_CTIME_QUERIED);
	if (bpf_core_field_exists(inode->__i_ctime))
		return inode->__i_ctime.tv_sec << 32 | inode->__i_ctime.tv_nsec;
	if (bpf_core_field_exists(inode->i_ctime))
		return inode->i_ctime.tv_sec << 32 | inode->i_ctime.tv_nsec;
	return 0;
}

/* 0 for a file that is open for writing, and so could change unnoticed. */
static __always_inline __u64 identity_of(struct emulator *emulator, const struct file *file)
{
	const struct inode *inode = (void *)emulator->inode;
	__u32 size = bpf_core_type_size(struct inode);

	if (size > sizeof(emulator->inode) ||
	    bpf_probe_read_kernel(emulator->inode, size, BPF_CORE_READ(file, f_inode)) < 0 ||
	    inode->i_writecount.counter > 0)
		return 0;

	__u64 hash = mix(mix(0, change_time_of(inode)), (__u64)inode->i_sb);
	return mix(mix(mix(hash, inode->i_ino), inode->i_size), inode->i_generation);
}

/* A private mapping gets an anon_vma with its first written page: a patch, or a breakpoint. */
static __always_inline __u64 fixed_code_file(struct emulator *emulator, const struct mm_struct *mm,
					     const struct vm_area_struct *vma)
{
	if ((vma->vm_flags & (VM_EXEC | VM_WRITE | VM_MAYSHARE)) != VM_EXEC || vma->anon_vma)
		return 0;
	if (vma->vm_file)
		return identity_of(emulator, vma->vm_file);
	return vma->vm_start == (__u64)mm->context.vdso ? VDSO_FILE : 0;
}

SHARED_INLINE bool host_find_region(struct tracer *t __attribute__((unused)), __u64 addr,
				    struct trace_region *region)
{
	const struct mm_struct *mm = bpf_get_current_task_btf()->mm;
	struct emulator *emulator = this_emulator();
	const struct vm_area_struct *vma = emulator ? vma_find(&emulator->search, mm, addr) : NULL;

	if (!vma)
		return false;
	*region = (struct trace_region){ .start = vma->vm_start,
					 .size = vma->vm_end - vma->vm_start };
	if (vma->vm_flags & (VM_IO | VM_PFNMAP | VM_MIXEDMAP))
		return true;
	_Static_assert(VM_READ == REGION_READ && VM_WRITE == REGION_WRITE, "the same bits");
	region->access = vma->vm_flags & (VM_READ | VM_WRITE);
	region->file = fixed_code_file(emulator, mm, vma);
	if (region->file) {
		region->access |= REGION_FIXED_CODE;
		region->file_offset = vma->vm_file ? vma->vm_pgoff << PAGE_BITS : 0;
	}
	return true;
}

SHARED_INLINE bool host_find_span(struct tracer *t __attribute__((unused)),
				  struct trace_region *region)
{
	__u64 file = region->file; /* Linux 6.1 takes no key from a function's argument */
	const struct trace_span *span = bpf_map_lookup_elem(&code_spans, &file);

	if (span)
		region->span = *span;
	return span;
}

SHARED_INLINE bool host_read_line(struct tracer *t __attribute__((unused)), __u64 addr, __u8 *out)
{
	return bpf_probe_read_user(out, TRACE_LINE_BYTES, (void *)addr) == 0;
}

SHARED_INLINE struct trace_op *host_op(struct tracer *t __attribute__((unused)), __u32 position)
{
	return bpf_map_lookup_elem(&code_ops, &position);
}

SHARED_INLINE __u32 host_slot(struct tracer *t __attribute__((unused)), __u32 hash)
{
	__u32 entry = hash / TRACE_SLOTS_PER_OP & (settings.op_capacity - 1);
	const volatile __u32 *slots = bpf_map_lookup_elem(&code_slots, &entry);

	return slots ? slots[hash % TRACE_SLOTS_PER_OP] : 0;
}

static long run_round(__u32 round __attribute__((unused)), struct tracer **tracer)
{
	struct tracer *t = *tracer;

	t->end = trace_round(t);
	return t->end != TRACE_NONE;
}

GLOBAL int emulate(const struct cpu_state *state, struct branch_part *part)
{
	struct emulator *emulator = this_emulator();

	if (!emulator || !state || !part)
		return 0;

	struct tracer *t = &emulator->tracer;
	struct tracer *argument = t;
	trace_begin(t, state);
	if (t->end == TRACE_NONE)
		bpf_loop(TRACE_ROUNDS, run_round, &argument, 0);
	trace_finish(t);

	part->end = t->end;
	part->stop_addr = t->scalars[SCALAR_IP].bits;
	if (t->end == TRACE_NOT_DECODED) {
		part->file = region_at(t, t->code_region)->file;
		bpf_probe_read_user(&part->code_word, sizeof(__u64),
				    (void *)(part->stop_addr & -8));
	}

	__u64 count = t->record_count;
	if (count > MAX_BRANCH_RECORDS)
		return 0;
	bpf_probe_read_kernel(part->records, count * sizeof(part->records[0]),
			      &t->records[MAX_BRANCH_RECORDS - count]);
	return count;
}

/* The emulator starts from the registers of a thread that was running 64-bit user code. */
static __always_inline bool can_emulate(const struct sampler *sampler,
					const struct sample_context *context)
{
	return interrupted_user_mode(context) && sampler->record.space_id &&
	       sampler->walk.cursor.word_size == sizeof(__u64);
}

static __always_inline void sample_add_branches(struct sampler *sampler,
						struct sample_context *context)
{
	__u64 at = sampler->word_count;
	long count;

	if (!settings.branch_interval || bpf_get_prandom_u32() % settings.branch_interval ||
	    at > SAMPLE_WORDS - sizeof(struct branch_part) / sizeof(__u64))
		return;

	struct branch_part *part = (void *)&sampler->words[at];
	part->end = TRACE_NONE;
	if (!settings.op_capacity) {
		long size = bpf_read_branch_records((void *)context, part->records,
						    sizeof(part->records), 0);
		if (size <= 0)
			return;
		count = (__u64)size / sizeof(part->records[0]);
	} else if (can_emulate(sampler, context)) {
		count = emulate(&sampler->user, part);
	} else {
		return;
	}
	part->count = count;
	sampler->word_count =
		at + (offsetof(struct branch_part, records) + count * sizeof(part->records[0])) /
			     sizeof(__u64);
	sampler->record.parts |= PART_BRANCHES;
}
