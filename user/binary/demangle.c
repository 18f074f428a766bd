#include "binary/demangle.h"

#include <setjmp.h>
#include <string.h>

/* Keeps out libiberty.h, which declares an xmalloc() and a basename() of its own. */
#define LIBIBERTY_H
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>

enum {
	MAX_MANGLED_BYTES = 16 << 10, /* libiberty takes stack in proportion */
	MAX_NAME_BYTES = 64 << 10,
	RUST_HASH_BYTES = sizeof("17h0123456789abcdefE") - 1
};

struct demangled {
	char *text; /* not ended by a NUL */
	size_t size;
	jmp_buf when_full;
};

bool is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* Back references let a short name stand for gigabytes, so the demangler may have to be left. */
static void append(const char *text, size_t size, void *context)
{
	struct demangled *out = context;

	if (out->size + size > MAX_NAME_BYTES)
		longjmp(out->when_full, 1);
	if (!size)
		return;
	out->text = xrealloc(out->text, out->size + size);
	memcpy(out->text + out->size, text, size);
	out->size += size;
}

/* Legacy Rust names pass for C++ ones, so Rust goes first. Neither call allocates. */
static bool write_demangled(const char *name, struct demangled *out)
{
	if (setjmp(out->when_full))
		return false;
	if (rust_demangle_callback(name, DMGL_NO_OPTS, append, out))
		return true;
	out->size = 0;
	return cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, append, out);
}

/* A suffix starts at the first dot; but legacy Rust names have dots before their closing hash. */
static size_t mangled_length(const char *name)
{
	size_t from = 0;

	for (const char *at = name; (at = strstr(at, "17h")); at++)
		if (strspn(at + 3, "0123456789abcdef") == 16 && at[RUST_HASH_BYTES - 1] == 'E')
			from = at - name;
	return from + strcspn(name + from, ".");
}

/* These make a local name unique, and differ from one build to the next. */
static void remove_hashes(char *name)
{
	static const char *const markers[] = { ".llvm.", ".__uniq.", ".lto_priv." };

	for (size_t i = 0; i < ARRAY_SIZE(markers); i++) {
		char *marker = strstr(name, markers[i]);

		if (marker) {
			const char *rest = strchrnul(marker + strlen(markers[i]), '.');

			memmove(marker, rest, strlen(rest) + 1);
		}
	}
}

static char *copy_of(const char *text, size_t size)
{
	char *copy = xmalloc(size + 1);

	*(char *)mempcpy(copy, text, size) = '\0';
	return copy;
}

char *demangle(const char *name)
{
	AUTO_FREE char *plain = copy_of(name, strnlen(name, MAX_NAME_BYTES));

	*strchrnul(plain + (plain[0] == '@'), '@') = '\0';
	if (strchr(plain, '.'))
		remove_hashes(plain);
	if (!is_mangled(plain) || strlen(plain) > MAX_MANGLED_BYTES)
		return TAKE(plain);

	size_t length = mangled_length(plain), suffix_size = strlen(plain + length) + 1;
	AUTO_FREE char *mangled = copy_of(plain, length);
	struct demangled out = { 0 };

	if (!write_demangled(mangled, &out) || !out.size) {
		free(out.text);
		return TAKE(plain);
	}
	out.text = xrealloc(out.text, out.size + suffix_size);
	memcpy(out.text + out.size, plain + length, suffix_size);
	return out.text;
}
