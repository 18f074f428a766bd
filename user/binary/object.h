/*
 * One body of code: an ELF file, the kernel, a module, or a process's generated code. Objects are
 * found through a struct object_set, which also says how long they live. Each part is read when
 * first asked for. What cannot be read is simply not known, so nothing here fails. Names last as
 * long as their object. Only one thread may use a set and its objects at a time.
 *
 * An "object address" names code wherever it was loaded:
 *   an ELF file that is at hand    its virtual address, as objdump prints it
 *   a file that is missing         the file offset
 *   the kernel, a module           the offset from _text, or from the module's or program's start
 *   generated code                 the runtime address
 */
#pragma once

#include "binary/elf/build_id.h"
#include "profile/terms.h"

struct object_info {
	uint32_t index;	 /* in its set, counting from 0; goes to another once this one is closed */
	uint32_t serial; /* tells it from every other object that its set has had */
	enum object_kind kind;
	const char *path; /* as its process saw it, or a name in brackets */
	const char *name; /* the path's last part */
	struct build_id build_id;
	bool is_missing;  /* no file with the right contents was found */
	bool is_stand_in; /* only its debug file was, which holds no code */
	bool is_32_bit;
	uint16_t machine;   /* ELF's e_machine; 0 if not known */
	uint64_t load_base; /* object address of the first loaded segment */
	uint64_t mtime_ns;  /* of the file; 0 if not known */
};

struct symbol {
	const char *name; /* demangled, without parameters; NULL for a stripped function */
	uint64_t start, size;
};

struct source_frame {
	const char *function; /* of an inlined function; NULL for the outermost frame */
	const char *file;     /* NULL if not known */
	uint32_t line;	      /* 0 if not known */
};

struct object;
struct stat;
struct unwind_table;
struct Dwarf;
struct dwarf_function;

const struct object_info *object_info(const struct object *object);

/* Whoever keeps an object beyond the sample that named it must be one of its owners meanwhile. */
void object_hold(struct object *object);
void object_release(struct object *object);

/* What we may be keeping from being freed or unmounted, by having an object open. */
enum object_burden {
	BURDEN_NONE,
	BURDEN_FILE, /* the file, which is deleted or has a mount of its own */
	BURDEN_ROOT, /* the root that it was found under, which no process has any more */
};
enum object_burden object_burden(const struct object *object);

/* False once its file has been written to. From then on it finds nothing that it has not read. */
bool object_is_intact(const struct object *object);

/* Whether the paths that it names mean the same to us as they did to its process. */
bool object_shares_our_root(const struct object *object);

/* Whether the object was read from the very file that `status` describes. */
bool object_is_file(const struct object *object, const struct stat *status);

/* The object address of what is mapped from `file_offset`. Cheap enough to call for each frame. */
uint64_t object_address(const struct object *object, uint64_t file_offset);

/* The executable segment that holds `addr` or is the first above it; false if there is none. */
struct code_segment {
	uint64_t addr, size, file_offset;
};
bool object_code_segment(const struct object *object, uint64_t addr, struct code_segment *out);

/* The loaded bytes from `addr` to the end of their segment (in the kernel, function), or NULL. */
const uint8_t *object_bytes(struct object *object, uint64_t addr, size_t *size);

/* The function around `addr` (dwarf/dwarf_function.h), found quickly, in split DWARF too. */
bool object_symbol(struct object *object, uint64_t addr, struct symbol *out);

/* The function of that name, unless there are several. Only the kernel is searched by name. */
bool object_symbol_named(struct object *object, const char *name, struct symbol *out);

/* Source position and inlined calls at `addr`, innermost first. Returns 0 without line data. */
size_t object_source(struct object *object, uint64_t addr,
		     struct source_frame frames[MAX_INLINE_DEPTH]);

/* The same for several addresses, which is quicker: the files are checked for changes only once. */
void object_sources(struct object *object, const uint64_t *addrs, size_t count,
		    struct source_frame frames[][MAX_INLINE_DEPTH], size_t *depths);

/*
 * Lets later look-ups use slow sources: a perf map read again to its end, and debuginfod unless the
 * set defers downloads.
 */
void object_finish(struct object *object);

/* Whether it lacks debug information that the user's servers have yet to be asked for. */
bool object_awaits_download(struct object *object);

/* Whether the object is a file with code of a known architecture. This reads nothing. */
bool object_has_unwind_data(const struct object *object);

/*
 * Unwind rows that are right for the piece of code around `addr` (see UNWIND_PIECE_BITS), and last
 * as long as the object. NULL if the piece has none, so that only frame pointers can help.
 */
const struct unwind_table *object_unwind_table(struct object *object, uint64_t addr);

/*
 * The debug information, wherever it was found, or NULL. Its addresses are object addresses. Never
 * ask libdw for a unit's "subdie": it would open a .dwo file by itself, with our rights.
 */
struct Dwarf *object_dwarf(struct object *object);

/* The function around `addr` (binary/dwarf/dwarf_function.h), found quickly, and in split DWARF
 * too. */
bool object_dwarf_function(struct object *object, uint64_t addr, struct dwarf_function *out);

/* Opens a regular file that the object names, with its process's root and rights; or -1. */
int object_open_file(struct object *object, const char *path);
