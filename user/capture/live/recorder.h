/*
 * Live capture: with BPF where that is permitted, safe and loads, else through perf's stack copy. A
 * thread of its own empties the kernel's rings; their records become the events of an engine on the
 * caller's thread.
 */
#pragma once

#include "base/error.h"
#include "capture/info.h"
#include "capture/source.h"

#define BLOCKED_TIME_EVENT "off-cpu"

enum {
	DEFAULT_FREQUENCY_HZ = 999,
	DEFAULT_BRANCH_INTERVAL = 16
};

enum method_choice {
	CHOOSE_BEST,
	CHOOSE_BPF,
	CHOOSE_STACK_COPY,
};

/* Arrays are growable ones, and must outlive the recorder. */
struct record_config {
	/* The target: one of these. */
	pid_t launched_pid; /* a child that waits to call exec, and is recorded from then on */
	pid_t *pids, *tids;
	const char *cgroup_path;
	bool whole_system;

	const char *cpu_list;  /* as in "0,2-3"; NULL for all */
	const char **events;   /* without a timer or counter, the default one is added */
	uint64_t frequency_hz; /* 0 for the default; unused if there is a period */
	uint64_t period;
	uint32_t branch_interval; /* take branch records with one sample in this many; 0: never */
	bool with_registers;	  /* for data types */
	enum method_choice method;
	bool per_task; /* events that follow the target's threads, in place of one per CPU */
};

struct recorder;

/* Does all that can fail, so that errors come before the recording starts. */
int recorder_open(const struct record_config *config, struct object_set *objects,
		  struct recorder **out, struct error *err);
void recorder_free(struct recorder *recorder);
DEFINE_AUTO(recorder)

struct capture_source *recorder_source(struct recorder *recorder);

/* Starts sampling. Tasks and mappings are followed from recorder_open() on. */
void recorder_start(struct recorder *recorder);

/* Readable when recorder_poll() has work. */
int recorder_fd(const struct recorder *recorder);

/* Makes what has arrived ready for the engine. Never waits. */
void recorder_poll(struct recorder *recorder);

/* Stops sampling, and makes all that remains ready for the engine. */
void recorder_stop(struct recorder *recorder);

/* Current as of the last poll or stop. The caller fills in `command` and `ran_to_end`. */
struct capture_info *recorder_info(struct recorder *recorder);
