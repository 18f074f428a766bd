/* How, where and when a capture was made. The enums' values are saved in profiles. */
#pragma once

#include "base/memory.h"

enum capture_method {
	METHOD_BPF,
	METHOD_STACK_COPY, /* perf events without BPF */
	METHOD_PERF_DATA,
	METHOD_FOLDED,
};

enum branch_source {
	BRANCH_SOURCE_NONE,
	BRANCH_SOURCE_HARDWARE,
	BRANCH_SOURCE_EMULATED,
};

enum event_flag {
	EVENT_COUNTS_NS = 1, /* its period is in nanoseconds */
	EVENT_PRECISE = 2,   /* a sample names the instruction that caused it */
	EVENT_OFF_CPU = 4,   /* blocked time, never to be added to CPU time */
};

struct event_info {
	char *name;
	uint32_t flags;
	uint64_t frequency_hz; /* 0 for a fixed period */
	uint64_t period;
};

struct capture_loss {
	char *reason; /* completes "N lost: ..." */
	uint64_t count;
};

struct capture_fact {
	char *name, *value;
};

/* Owns its strings and growable arrays. */
struct capture_info {
	enum capture_method method;
	enum branch_source branch_source;
	uint16_t machine;	  /* EM_X86_64 and so on; 0 if not known */
	char *command;		  /* what was profiled; NULL if not known */
	bool ran_to_end;	  /* a launched command, recorded from its start to its own exit */
	uint64_t start_ns;	  /* on the samples' clock */
	uint64_t duration_ns;	  /* 0 if not known */
	uint64_t started_unix_ns; /* 0 if not known */
	struct event_info *events;
	struct capture_loss *losses; /* of samples */
	struct capture_fact *facts;  /* for --info: host, kernel, CPU and so on */
	char **notes;		     /* what a reader of any report should be told */
};

void capture_info_add_loss(struct capture_info *info, const char *reason, uint64_t count);
void capture_info_add_fact(struct capture_info *info, const char *name, const char *value);
void capture_info_clear(struct capture_info *info);
#define AUTO_CAPTURE_INFO __attribute__((cleanup(capture_info_clear)))
