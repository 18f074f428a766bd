/*
 * The profile: flat tables whose rows refer to each other by 32-bit index. It stands alone, needing
 * no binary or source file, and every view reads it whichever way it was made.
 *
 * Tables are growable arrays. A field that refers to a table is commented with that table's name,
 * and holds NO_ID where "or none" is said. Strings are printable UTF-8; string 0 is empty, and
 * stands for what is not known. A new table or field needs a row in schema.c to be saved and
 * merged.
 */
#pragma once

#include "base/array.h"
#include "base/idmap.h"
#include "base/intern.h"
#include "profile/data_outcome.h"
#include "profile/terms.h"

/* No profile goes past these, however it was made. */
enum {
	PROFILE_MAX_ROWS = 1 << 30,	 /* in any one table */
	PROFILE_MAX_DEPTH = 1 << 16,	 /* nodes from the root of a stack to its leaf */
	PROFILE_MAX_STRING = UINT16_MAX, /* bytes; longer text is cut */
	PROFILE_MAX_EVENTS = UINT16_MAX,
};

#define UNKNOWN_NAME "[unknown]" /* of code that lies in no known object */

/* One recording, or one segment of it. A profile that merges recordings has several. */
struct run {
	uint64_t started_unix_ns; /* 0 if not known */
	uint64_t duration_ns;	  /* 0 if not known */
	uint32_t command;	  /* strings */
	uint16_t machine;
	uint8_t method;	       /* enum capture_method */
	uint8_t branch_source; /* enum branch_source */
	uint8_t ran_to_end;
};

struct profile_event {
	uint64_t frequency_hz, period;
	uint32_t name;	/* strings */
	uint32_t flags; /* enum event_flag */
};

struct loss {
	uint64_t count;
	uint32_t reason; /* strings */
};

struct fact {
	uint32_t name, value; /* strings; a note has no name */
};

struct thread {
	uint32_t pid, tid; /* NO_ID if not known */
	uint32_t comm;	   /* strings; a renamed thread has a row for each name */
};

struct profile_object {
	uint64_t load_base;
	uint64_t code_base; /* where its first executable segment starts; 0 if it is missing */
	uint64_t mtime_ns;  /* tells apart files that have no build id; else 0 */
	uint32_t name, path, build_id; /* strings; the id in hex */
	uint8_t kind;		       /* enum object_kind */
	uint8_t is_missing, is_32_bit;
};

/* A function's own body and its inlined copies within one object share a row if their names do. */
struct function {
	uint32_t name;	    /* strings; "[object+0xSTART]" if it has no symbol */
	uint32_t object;    /* objects */
	uint8_t is_unnamed; /* the name is of that form */
};

/* One level of the source-level call stack at an address. */
struct frame {
	uint32_t function; /* functions */
	uint32_t file;	   /* strings */
	uint32_t line;	   /* 0 if not known */
	uint32_t caller;   /* frames, an earlier row: where this was inlined; or none */
};

/* A distinct address, resolved once. Folded text has no addresses, and gives 0 for all. */
struct location {
	uint64_t addr;		/* an object address */
	uint32_t object;	/* objects */
	uint32_t frame;		/* frames: the innermost */
	uint32_t symbol_offset; /* from the start of the enclosing symbol; NO_ID if not known */
};

/* Stacks form a prefix tree, and a stack's id is that of its leaf. */
struct stack_node {
	uint32_t parent;   /* stacks, an earlier row; or none, for the outermost frame */
	uint32_t location; /* locations */
};

struct branch {
	uint32_t from, to; /* locations */
	uint8_t type;	   /* PERF_BR_COND and so on */
	uint8_t page_bits; /* as in struct resolved_branch */
};

struct branch_record {
	uint32_t branch; /* branches */
	uint16_t cycles; /* since the record before; 0 if not known */
	uint8_t flags;	 /* enum branch_flag */
};

enum sample_flag {
	SAMPLE_UNWOUND_IN_KERNEL = 1,
};

/* Hardware branch records lead up to their sample; emulated ones run forward from it. */
struct sample {
	uint64_t time_ns;      /* since the recording began; samples are not strictly in order */
	uint64_t period;       /* its weight, for all of `count` together */
	uint64_t count;	       /* how many samples the row stands for; nearly always 1 */
	uint32_t stack;	       /* stacks */
	uint32_t thread;       /* threads */
	uint32_t first_record; /* branch_records, oldest first */
	uint32_t access;       /* accesses, or none */
	uint32_t latency;      /* of a sampled memory access, in cycles; 0 if not known */
	uint16_t record_count;
	uint16_t trace_tail; /* bytes that an emulated trace ran straight on past its last record */
	uint16_t cpu;	     /* or NO_CPU */
	uint16_t event;	     /* events */
	uint8_t end;	     /* enum stack_end */
	uint8_t trace_end;   /* enum trace_end */
	uint8_t flags;	     /* enum sample_flag */
};

/* The machine code of one hot symbol. */
struct code {
	uint64_t addr;
	uint32_t function;		     /* functions */
	uint32_t first_byte, size;	     /* code_bytes */
	uint32_t first_line, line_count;     /* code_locations: where the frame changes, in order */
	uint32_t first_target, target_count; /* code_locations: what it calls or jumps out to */
};

/* A source file of hot code, as it was when that code was built. */
struct source_file {
	uint32_t path;			 /* strings, as in struct frame */
	uint32_t first_hash, line_count; /* line_hashes, starting with line 1 */
};

/* The data that a sample was waiting for. */
struct access {
	uint32_t instruction; /* locations: the sampled one, which mostly follows the access */
	uint32_t type;	      /* data_types, or none */
	uint32_t offset;      /* within the type */
	uint32_t field;	      /* strings: "stats.balance" */
	uint32_t variable;    /* strings: a global, static or thread-local, as views name it */
	uint32_t bare_variable, declared_at; /* strings: see profile_name_variables() */
	uint8_t region;			     /* enum memory_region */
	uint8_t is_store;
	uint8_t outcome; /* enum data_outcome */
};

struct data_type {
	uint64_t size;
	uint32_t name;			     /* strings */
	uint32_t declared_at;		     /* strings: tells apart two types of one name */
	uint32_t member_hash;		     /* likewise, where their files have one name too */
	uint32_t first_member, member_count; /* data_members */
};

struct data_member {
	uint64_t bit_offset, bit_size;
	uint32_t name, type_name; /* strings */
	uint8_t depth;		  /* of nesting */
};

struct profile_index;

struct profile {
	struct intern *strings;
	struct run *runs;
	struct profile_event *events;
	struct loss *losses;
	struct fact *facts;
	struct thread *threads;
	struct profile_object *objects;
	struct function *functions;
	struct frame *frames;
	struct location *locations;
	struct stack_node *stacks;
	struct branch *branches;
	struct branch_record *branch_records;
	struct sample *samples;
	struct code *code; /* sorted by object, then address */
	uint8_t *code_bytes;
	uint32_t *code_locations; /* locations */
	struct source_file *source_files;
	uint32_t *line_hashes;
	struct access *accesses;
	struct data_type *data_types;
	struct data_member *data_members;

	struct profile_index *index; /* for finding rows that exist; built when first needed */
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);
DEFINE_AUTO(profile)

/* Makes it as new. */
void profile_clear(struct profile *profile);

/* About how many bytes its tables take, apart from samples and branch records. */
size_t profile_size(const struct profile *profile);

static inline const char *profile_string(const struct profile *profile, uint32_t id)
{
	return intern_get(profile->strings, id);
}

/* Each returns the id of an equal row, adding one if there is none. */
uint32_t profile_add_string(struct profile *profile, const char *text); /* NULL is 0 */
uint32_t profile_add_thread(struct profile *profile, const struct thread *thread);
uint32_t profile_add_object(struct profile *profile, const struct profile_object *object);
uint32_t profile_add_function(struct profile *profile, const struct function *function);
uint32_t profile_add_frame(struct profile *profile, const struct frame *frame);
uint32_t profile_add_stack(struct profile *profile, uint32_t parent, uint32_t location);
uint32_t profile_add_branch(struct profile *profile, const struct branch *branch);
uint32_t profile_add_location(struct profile *profile, const struct location *location);

/* The id of an equal row, or NO_ID. */
uint32_t profile_find_object(struct profile *profile, const struct profile_object *object);

/* Changes a location, such that profile_add_location() finds it by what it has become. */
void profile_set_location(struct profile *profile, uint32_t id, const struct location *location);

/* Frees the memory that serves those calls. Also needed after changing any other row in place. */
void profile_drop_index(struct profile *profile);

/* Adds what a reader of any report should be told. */
void profile_add_note(struct profile *profile, const char *text);

/*
 * Sets the variable of each access that has a bare one: to that name, followed by where it was
 * declared if another in the profile has the same name.
 */
void profile_name_variables(struct profile *profile);

/* Whether any of it came from folded text, which has no addresses and no times. */
bool profile_has_folded(const struct profile *profile);

/* The frame of the symbol itself, into which any others at the location were inlined. */
const struct frame *profile_outer_frame(const struct profile *profile, uint32_t location);

/* The saved code around an object address, or NULL. */
const struct code *profile_code_at(const struct profile *profile, uint32_t object, uint64_t addr);

/* Whether `a` comes wholly before `b`, as each row of saved code does before the next. */
bool profile_code_precedes(const struct profile *profile, const struct code *a,
			   const struct code *b);

/* Puts the saved code in that order, and drops any that overlaps the code before it. */
void profile_sort_code(struct profile *profile);

/* The innermost frame at an address within saved code. */
uint32_t profile_code_frame(const struct profile *profile, const struct code *code, uint64_t addr);

/* By the string id of its path; NULL if its lines were not hashed. */
const struct source_file *profile_source_file(const struct profile *profile, uint32_t path);
