#include "capture/live/target.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/array.h"
#include "base/file.h"
#include "process/procfs.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

/* A process can widen its own affinity at any time, but not its cpuset. */
static bool add_cpuset_of(pid_t pid, struct cpu_set *set)
{
	AUTO_FREE char *cpuset = file_read_text("/proc/%d/cpuset", pid);
	AUTO_FREE char *list =
		cpuset ? file_read_text(CGROUP_ROOT "%s/cpuset.cpus.effective", cpuset) : NULL;

	return cpu_set_add_list(set, list);
}

bool target_add_cpusets(const struct target *target, struct cpu_set *set)
{
	bool is_known = target->kind == TARGET_TASKS;

	array_for_each(pid, target->processes)
		is_known &= add_cpuset_of(*pid, set);
	array_for_each(thread, target->threads)
		is_known &= add_cpuset_of(thread->tid, set);
	return is_known;
}

static int resolve_cpus(const char *cpu_list, struct target *target, struct error *err)
{
	AUTO_FREE char *online_list = cpu_list_read("online");
	struct cpu_set online = { 0 };

	if (!cpu_set_add_list(&online, online_list))
		return error_set(err, "cannot list the CPUs; mount sysfs on /sys");
	if (!cpu_list) {
		bool has_cpusets = target_add_cpusets(target, &target->cpus);

		target->cpu_choice = has_cpusets ? CPUS_IN_CPUSETS : CPUS_ALL;
		if (!has_cpusets)
			target->cpus = online;
		return 0;
	}

	target->cpu_choice = CPUS_NAMED;
	if (!cpu_set_add_list(&target->cpus, cpu_list))
		return error_set(err, "'%s' is not a list of CPUs, such as 0,2-3", cpu_list);
	for (int cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (target->cpus.has[cpu] && !online.has[cpu])
			return error_set(err, "CPU %d is not online; choose from %s", cpu,
					 online_list);
	return 0;
}

/* Takes a folder, or a name under the hierarchy's root as /proc/PID/cgroup prints it. */
static int resolve_cgroup(const char *path, struct target *target, struct error *err)
{
	AUTO_FREE char *under_root = xasprintf(CGROUP_ROOT "/%s", path);
	const char *candidates[] = { path, under_root };

	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
		AUTO_FD int fd = open(candidates[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		struct statfs system;
		struct stat status;

		if (fd < 0 || fstatfs(fd, &system) < 0 || system.f_type != CGROUP2_SUPER_MAGIC ||
		    fstat(fd, &status) < 0)
			continue;
		target->cgroup_id = status.st_ino;
		target->cgroup_fd = TAKE_FD(fd);
		return 0;
	}
	return error_set(err,
			 "%s is not a cgroup; name a folder of the version 2 hierarchy, as in %s",
			 path, CGROUP_ROOT "/system.slice");
}

static bool has_pid(const pid_t *pids, pid_t pid)
{
	array_for_each(known, pids)
		if (*known == pid)
			return true;
	return false;
}

static int resolve_tasks(const struct record_config *config, struct target *target,
			 struct error *err)
{
	if (config->launched_pid)
		arrput(target->processes, config->launched_pid);
	array_for_each(id, config->pids) {
		pid_t pid = procfs_process_of(*id);

		if (!pid)
			return error_set(
				err, "there is no process %d; find its id with ps or pgrep", *id);
		if (!has_pid(target->processes, pid))
			arrput(target->processes, pid);
	}
	array_for_each(tid, config->tids) {
		struct task_id thread = { procfs_process_of(*tid), *tid };

		if (!thread.pid)
			return error_set(err, "there is no thread %d; find its id with ps -L",
					 *tid);
		if (!has_pid(target->processes, thread.pid))
			arrput(target->threads, thread);
	}
	return 0;
}

int target_resolve(const struct record_config *config, struct target *target, struct error *err)
{
	*target = (struct target){ .cgroup_fd = -1 };
	if (!procfs_is_ours())
		return error_set(err, "/proc does not show this PID namespace; "
				      "mount one that does with: mount -t proc proc /proc");
	if (config->cgroup_path) {
		target->kind = TARGET_CGROUP;
		if (resolve_cgroup(config->cgroup_path, target, err) < 0)
			return -1;
	} else if (config->whole_system) {
		target->kind = TARGET_SYSTEM;
	} else if (resolve_tasks(config, target, err) < 0) {
		return -1;
	}
	return resolve_cpus(config->cpu_list, target, err);
}

void target_clear(struct target *target)
{
	arrfree(target->processes);
	arrfree(target->threads);
	fd_cleanup(&target->cgroup_fd);
	target->cgroup_fd = -1;
}

struct task_id *target_list_threads(const struct target *target, enum thread_choice choice)
{
	struct task_id *threads = NULL;
	AUTO_ARRAY pid_t *whole = NULL;

	array_for_each(pid, target->processes)
		arrput(whole, *pid);
	array_for_each(thread, target->threads) {
		if (choice == THREADS_SAMPLED)
			arrput(threads, *thread);
		else if (!has_pid(whole, thread->pid))
			arrput(whole, thread->pid);
	}
	array_for_each(pid, whole) {
		AUTO_ARRAY pid_t *tids = procfs_threads(*pid);

		array_for_each(tid, tids)
			arrput(threads, ((struct task_id){ *pid, *tid }));
	}
	return threads;
}

bool target_has_thread_in(const struct target *target, pid_t pid)
{
	array_for_each(thread, target->threads)
		if (thread->pid == pid)
			return true;
	return false;
}
