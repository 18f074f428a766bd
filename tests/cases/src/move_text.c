/* A library that replaces its program's text with an anonymous copy, as huge-page loaders do. */
#define _GNU_SOURCE
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static void move(char *text, size_t size)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);

	memcpy(copy, text, size);
	if (mmap(text, size, PROT_READ | PROT_WRITE, flags | MAP_FIXED, -1, 0) != text)
		abort();
	madvise(text, size, MADV_HUGEPAGE);
	memcpy(text, copy, size);
	mprotect(text, size, PROT_READ | PROT_EXEC);
	munmap(copy, size);
}

static int visit(struct dl_phdr_info *program, size_t size, void *context)
{
	for (const ElfW(Phdr) *at = program->dlpi_phdr;
	     at < program->dlpi_phdr + program->dlpi_phnum; at++)
		if (at->p_type == PT_LOAD && (at->p_flags & PF_X))
			move((char *)program->dlpi_addr + at->p_vaddr, at->p_memsz);
	return 1;
}

static __attribute__((constructor)) void move_text(void)
{
	dl_iterate_phdr(visit, NULL);
}
