/* A toy x86-64 JIT: one generated function, with a frame pointer, named in a perf map. */
#include "burn.h"
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static const unsigned char code[] = {
	0x55,		  /* push %rbp */
	0x48, 0x89, 0xe5, /* mov %rsp, %rbp */
	0x83, 0x3f, 0x00, /* 1: cmpl $0, (%rdi) */
	0x74, 0xfb,	  /* je 1b */
	0x5d,		  /* pop %rbp */
	0xc3,		  /* ret */
};

static FRAME void enter_jit(void (*generated)(flag *))
{
	generated(burn());
}

int main(void)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];
	FILE *map;

	memcpy(page, code, sizeof(code));
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
	if (!map || symlink(path, "map") || mprotect(page, 4096, PROT_READ | PROT_EXEC))
		return 1;
	fprintf(map, "%lx %zx toy jitted loop\n", (unsigned long)page, sizeof(code));
	fclose(map);
	enter_jit((void (*)(flag *))page);
	return 0;
}
