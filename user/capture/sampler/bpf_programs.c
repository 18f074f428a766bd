#include "capture/sampler/bpf_programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/log.h"
#include "capture/sampler/code_feed.h"
#include "process/procfs.h"

#include "sample.skel.h"

enum {
	/* A ring must hold the stack copies that are made while its reader is being woken. */
	MIN_RING_BYTES = 2 << 20,
	RING_BYTES_PER_HZ = 256, /* on each CPU */
	MAX_RING_BYTES = 64 << 20,

	/* Each part of the rows costs 16 bytes while it is unused, and 512 more in use. */
	PARTS_FOR_TASKS = 1 << 15,
	PARTS_FOR_SYSTEM = 1 << 17,

	SPARE_CPUS = 2,

	/*
	 * A counter's samples may come in NMIs, and the kernel lowers everyone's highest rate until
	 * those take a quarter of a CPU. At this length, that still leaves twice our default rate.
	 */
	MAX_COUNTER_SAMPLE_NS = 100000,
};

struct bpf_programs {
	struct sample_bpf *skeleton;
	struct bpf_handles handles;
	int btf_fd;
	char *btf_path;
};

static int print_libbpf_message(enum libbpf_print_level level, const char *format, va_list args)
{
	return level != LIBBPF_DEBUG && log_enabled(LOG_DEBUG) ? vfprintf(stderr, format, args) : 0;
}

static uint32_t ring_bytes_for(const struct record_config *config, const struct target *target)
{
	/* With a fixed period, the rate is anyone's guess. */
	uint64_t hz = config->period ? 16 * DEFAULT_FREQUENCY_HZ : config->frequency_hz ?: DEFAULT_FREQUENCY_HZ;
	uint64_t wanted = cpu_set_count(&target->cpus) * hz * RING_BYTES_PER_HZ;
	uint32_t size = MIN_RING_BYTES;

	while (size < MAX_RING_BYTES && size < wanted)
		size *= 2;
	return size;
}

/* A virtual machine may name hundreds of CPUs that it will never get, and each takes memory. */
static uint32_t count_cpus(void)
{
	struct cpu_set present = cpu_set_read("present");

	return MIN(2 * cpu_set_end(&present) + SPARE_CPUS, cpu_count_possible());
}

static void configure(struct sample_bpf *skeleton, const struct record_config *config,
		      const struct target *target, bool times_waits)
{
	struct settings settings = {
		.cgroup_id = target->cgroup_id,
		.pid_namespace = procfs_pid_namespace(),
		.cpu_count = count_cpus(),
		.ring_bytes = ring_bytes_for(config, target),
		.target = target->kind,
		.has_threads = arrlenu(target->threads) > 0,
		.with_registers = config->with_registers,
		.times_waits = times_waits,
	};

	skeleton->rodata->settings = settings;
	bpf_map__set_max_entries(skeleton->maps.samplers, settings.cpu_count * (1 + times_waits));
	bpf_map__set_max_entries(skeleton->maps.lanes, settings.cpu_count);
	bpf_map__set_max_entries(skeleton->maps.threads, MAX(arrlenu(target->threads), 1));
	bpf_map__set_max_entries(skeleton->maps.rows,
				 target->kind == TARGET_TASKS ? PARTS_FOR_TASKS : PARTS_FOR_SYSTEM);
	bpf_map__set_max_entries(skeleton->maps.sample_ring, settings.ring_bytes);
	bpf_map__set_max_entries(skeleton->maps.wait_ring,
				 times_waits ? settings.ring_bytes : PAGE_BYTES);
	if (!times_waits)
		bpf_map__set_max_entries(skeleton->maps.waits, 1);

	bpf_program__set_autoload(skeleton->progs.follow_fork, target->kind != TARGET_SYSTEM);
	bpf_program__set_autoload(skeleton->progs.begin_wait, times_waits);
	bpf_program__set_autoload(skeleton->progs.end_wait, times_waits);
	bpf_program__set_autoload(skeleton->progs.list_sleepers, times_waits);
}

static void configure_events(struct sample_bpf *skeleton, const struct capture_info *info)
{
	struct settings *settings = &skeleton->rodata->settings;

	array_for_each(event, info->events) {
		settings->event_count += !(event->flags & EVENT_OFF_CPU);
		if (!(event->flags & EVENT_COUNTS_NS))
			settings->max_sample_ns = MAX_COUNTER_SAMPLE_NS;
	}
}

static void configure_branches(struct sample_bpf *skeleton, const struct record_config *config,
			       enum branch_source source)
{
	struct settings *settings = &skeleton->rodata->settings;

	if (source != BRANCH_SOURCE_NONE)
		settings->branch_interval = config->branch_interval;
	settings->emulates_branches = source == BRANCH_SOURCE_EMULATED;
	bpf_map__set_max_entries(skeleton->maps.exchanges, settings->cpu_count);
}

static struct bpf_handles handles_of(const struct sample_bpf *skeleton)
{
	return (struct bpf_handles){
		.sample_program = bpf_program__fd(skeleton->progs.take_sample),
		.sample_ring = bpf_map__fd(skeleton->maps.sample_ring),
		.wait_ring = bpf_map__fd(skeleton->maps.wait_ring),
		.lanes = bpf_map__fd(skeleton->maps.lanes),
		.cpu_count = skeleton->rodata->settings.cpu_count,
		.spaces = bpf_map__fd(skeleton->maps.spaces),
		.rows = bpf_map__fd(skeleton->maps.rows),
		.waits = bpf_map__fd(skeleton->maps.waits),
		.exchanges = bpf_map__fd(skeleton->maps.exchanges),
		.emulator_slot = bpf_map__fd(skeleton->maps.emulator_slot),
		.ring_bytes = skeleton->rodata->settings.ring_bytes,
		.max_parts = bpf_map__max_entries(skeleton->maps.rows),
		.losses = skeleton->bss->losses,
	};
}

static struct sample_bpf *open_skeleton(struct bpf_programs *programs)
{
	struct bpf_image images[2] = { code_feed_emulator_image() };

	images[1].bytes = sample_bpf__elf_bytes(&images[1].size);
	programs->btf_fd = btf_subset_make(images, ARRAY_SIZE(images));
	if (programs->btf_fd >= 0)
		programs->btf_path = xasprintf("/proc/self/fd/%d", programs->btf_fd);

	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = programs->btf_path);
	return sample_bpf__open_opts(&options);
}

/* libbpf would fill a map of its own making with half a megabyte of zeros, which a new one has
 * anyway. */
static int make_bss(struct sample_bpf *skeleton)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	struct bpf_map *map = skeleton->maps.bss;
	uint32_t size = bpf_map__value_size(map);
	AUTO_FD int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, bpf_map__name(map), sizeof(uint32_t),
					size, 1, &options);

	if (fd < 0 || mmap(skeleton->bss, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
			   0) == MAP_FAILED)
		return -1;
	return bpf_map__reuse_fd(map, fd);
}

int bpf_programs_load(const struct record_config *config, const struct target *target,
		      const struct capture_info *info, struct bpf_programs **out, struct error *err)
{
	struct bpf_programs *programs = *out = NEW(struct bpf_programs);
	libbpf_set_print(print_libbpf_message);
	struct sample_bpf *skeleton = programs->skeleton = open_skeleton(programs);
	if (!skeleton)
		return error_from_errno(err, "cannot open the BPF programs");
	configure(skeleton, config, target, capture_info_find_event(info, EVENT_OFF_CPU) >= 0);
	configure_events(skeleton, info);
	configure_branches(skeleton, config, info->branch_source);
	if (make_bss(skeleton) < 0 || sample_bpf__load(skeleton) < 0 ||
	    sample_bpf__attach(skeleton) < 0)
		return error_set(err,
				 "the kernel refused the BPF programs (%s); -v shows its reason",
				 strerror(errno));

	array_for_each(pid, target->processes)
		pid_set_put(&skeleton->bss->processes, *pid, true);
	array_for_each(thread, target->threads)
		bpf_map_update_elem(bpf_map__fd(skeleton->maps.threads), &thread->tid,
				    &(uint8_t){ 0 }, BPF_ANY);
	programs->handles = handles_of(skeleton);
	programs->handles.btf_path = programs->btf_path;
	return 0;
}

void bpf_programs_free(struct bpf_programs *programs)
{
	if (!programs)
		return;
	sample_bpf__destroy(programs->skeleton);
	fd_cleanup(&programs->btf_fd);
	free(programs->btf_path);
	free(programs);
}

const struct bpf_handles *bpf_programs_handles(const struct bpf_programs *programs)
{
	return &programs->handles;
}

bool bpf_programs_follow(const struct bpf_programs *programs, pid_t pid)
{
	return pid_set_has(&programs->skeleton->bss->processes, pid);
}

void bpf_programs_set_waits(struct bpf_programs *programs, bool is_on)
{
	__atomic_store_n(&programs->skeleton->bss->is_timing_waits, is_on, __ATOMIC_SEQ_CST);
}

int bpf_programs_list_sleepers(const struct bpf_programs *programs)
{
	return bpf_iter_create(bpf_link__fd(programs->skeleton->links.list_sleepers));
}
