/*
 * The branch emulator as a BPF program, which the sampler calls: the interpreter, and what it needs
 * of the kernel. It is an object of its own so that it can be loaded later, or not at all.
 */
#include "bpf/exchange.bpf.h"
#include "bpf/vma.bpf.h"
#include "bpf/x86/trace_run.h"

#define UNUSED __attribute__((unused))

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile __u32 op_capacity;

enum {
	MAX_CODE_FILES = 1 << 14,
	MAX_INODE_BYTES = 2048,
	VDSO_FILE = 1, /* stands for a file's identity */
};

struct emulator {
	struct tracer tracer;
	__u64 space_id, maps_version; /* for which the tracer's data regions hold */
	struct vma_search search;
	__u64 inode[MAX_INODE_BYTES / 8];
};

/* One for each CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct emulator));
} emulators SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_CODE_FILES);
	__uint(key_size, sizeof(__u64)); /* a file's identity */
	__uint(value_size, sizeof(struct trace_span));
} code_spans SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct trace_op));
} code_ops SEC(".maps");

/* An array's entries take 8 bytes at least, so each holds two slots. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, TRACE_SLOTS_PER_OP * sizeof(__u32));
} code_slots SEC(".maps");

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

SHARED_INLINE bool host_find_region(struct tracer *t UNUSED, __u64 addr,
				    struct trace_region *region)
{
	const struct mm_struct *mm = bpf_get_current_task_btf()->mm;
	struct emulator *emulator = entry_of_this_cpu(&emulators);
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

SHARED_INLINE bool host_find_span(struct tracer *t UNUSED, struct trace_region *region)
{
	__u64 file = region->file; /* Linux 6.1 takes no key from a function's argument */
	const struct trace_span *span = bpf_map_lookup_elem(&code_spans, &file);

	if (span)
		region->span = *span;
	return span;
}

SHARED_INLINE bool host_read_line(struct tracer *t UNUSED, __u64 addr, __u8 *out)
{
	return bpf_probe_read_user(out, TRACE_LINE_BYTES, (void *)addr) == 0;
}

SHARED_INLINE struct trace_op *host_op(struct tracer *t UNUSED, __u32 position)
{
	return bpf_map_lookup_elem(&code_ops, &position);
}

SHARED_INLINE __u32 host_slot(struct tracer *t UNUSED, __u32 hash)
{
	__u32 entry = hash / TRACE_SLOTS_PER_OP & (op_capacity - 1);
	const volatile __u32 *slots = bpf_map_lookup_elem(&code_slots, &entry);

	return slots ? slots[hash % TRACE_SLOTS_PER_OP] : 0;
}

static long run_round(__u32 round UNUSED, struct tracer **tracer)
{
	struct tracer *t = *tracer;

	t->end = trace_round(t);
	return t->end != TRACE_NONE;
}

static __always_inline void report(struct tracer *t, struct branch_part *part)
{
	__u64 count = t->record_count;

	if (count > MAX_BRANCH_RECORDS)
		return;
	bpf_probe_read_kernel(part->records, count * sizeof(part->records[0]),
			      &t->records[MAX_BRANCH_RECORDS - count]);
	part->count = count;
	part->end = t->end;
	part->stop_addr = t->scalars[SCALAR_IP].bits;
	if (t->end == TRACE_NOT_DECODED) {
		part->file = t->code_file;
		bpf_probe_read_user(&part->code_word, sizeof(__u64),
				    (void *)(part->stop_addr & -8));
	}
}

/* Where the kernel counts changes to the mappings, an odd count means that one is under way. */
static __always_inline void forget_stale_regions(struct emulator *emulator)
{
	const struct mm_struct *mm = bpf_get_current_task_btf()->mm;
	__u64 space_id = mm->context.ctx_id, version = 1;

	if (bpf_core_field_exists(mm->mm_lock_seq.sequence))
		version = mm->mm_lock_seq.sequence;
	if (version % 2 || version != emulator->maps_version || space_id != emulator->space_id)
		emulator->tracer.data_regions.count = 0;
	emulator->space_id = space_id;
	emulator->maps_version = version;
}

SEC("perf_event")
int emulate(void *context UNUSED)
{
	struct exchange *exchange = entry_of_this_cpu(&exchanges);
	struct emulator *emulator = entry_of_this_cpu(&emulators);

	if (!exchange || !emulator)
		return 0;

	struct tracer *t = &emulator->tracer, *argument = t;
	forget_stale_regions(emulator);
	trace_begin(t, &exchange->state);
	if (t->end == TRACE_NONE)
		bpf_loop(TRACE_ROUNDS, run_round, &argument, 0);
	trace_finish(t);
	report(t, &exchange->part);
	return 0;
}
