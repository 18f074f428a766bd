/* How, where and when a capture was made. */
#pragma once

#include "base/memory.h"
#include "profile/terms.h"

struct event_info {
	char *name;
	uint32_t flags;
	uint64_t frequency_hz; /* 0 for a fixed period */
	uint64_t period;
};

#define RING_FULL_REASON "the ring buffer was full"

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
	uint16_t machine;	  /* ELF's e_machine; 0 if not known */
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

/* Adds a sentence to the notes, unless they have it. */
void capture_info_add_note(struct capture_info *info, const char *format, ...) PRINTF_LIKE(2);

/* The index of the first event that has an enum event_flag, or -1. */
int capture_info_find_event(const struct capture_info *info, uint32_t flag);

void capture_info_clear(struct capture_info *info);
#define AUTO_CAPTURE_INFO __attribute__((cleanup(capture_info_clear)))
