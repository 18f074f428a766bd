#include "binary/kernel/kernel_text.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "binary/kernel/kallsyms.h"
#include "kernel_text.skel.h"

struct kernel_text {
	bool was_tried;
	struct kernel_text_bpf *program;
};

struct kernel_text *kernel_text_new(void)
{
	return NEW(struct kernel_text);
}

void kernel_text_free(struct kernel_text *text)
{
	if (text)
		kernel_text_bpf__destroy(text->program);
	free(text);
}

/* The programs' arguments and results, or NULL if they cannot be loaded. */
static struct kernel_text_bpf__bss *shared_of(struct kernel_text *text)
{
	if (!text->was_tried) {
		libbpf_print_fn_t printer = libbpf_set_print(NULL);

		text->program = kernel_text_bpf__open_and_load();
		libbpf_set_print(printer);
		text->was_tried = true;
	}
	return text->program ? text->program->bss : NULL;
}

static bool run(const struct bpf_program *program)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);

	return bpf_prog_test_run_opts(bpf_program__fd(program), &options) == 0 && !options.retval;
}

bool kernel_text_read(struct kernel_text *text, uint64_t runtime_addr, void *bytes, size_t size)
{
	struct kernel_text_bpf__bss *shared = shared_of(text);

	if (!shared)
		return false;
	for (size_t done = 0; done < size; done += shared->piece_size) {
		shared->piece_addr = runtime_addr + done;
		shared->piece_size = MIN(size - done, sizeof(shared->piece));
		if (!run(text->program->progs.read_piece))
			return false;
		memcpy((uint8_t *)bytes + done, shared->piece, shared->piece_size);
	}
	return true;
}

/* The kernel prints "NAME+0xOFFSET/0xSIZE [MODULE]", or only the address if it knows no name. */
bool kernel_text_function_at(struct kernel_text *text, uint64_t runtime_addr,
			     struct kernel_function *out)
{
	struct kernel_text_bpf__bss *shared = shared_of(text);

	if (!shared)
		return false;
	shared->piece_addr = runtime_addr;

	char *at = run(text->program->progs.describe_addr) ? strrchr(shared->symbol, '+') : NULL;
	if (!at)
		return false;
	snprintf(out->name, sizeof(out->name), "%.*s", (int)(at - shared->symbol), shared->symbol);

	uint64_t offset = strtoull(at + 1, &at, 16);
	uint64_t size = *at == '/' ? strtoull(at + 1, &at, 16) : 0;
	const char *module = *at == ' ' ? at + 1 : "";

	out->start = runtime_addr - offset;
	out->size = MIN(size, MAX_KERNEL_FUNCTION_BYTES);
	out->is_bpf = *module ? strcmp(module, "[bpf]") == 0 : text_starts_with(out->name, "bpf_");
	snprintf(out->part, sizeof(out->part), "%s", out->is_bpf ? out->name : module);
	return offset < out->size;
}

uint64_t kernel_text_addr_of(struct kernel_text *text, const char *name)
{
	struct kernel_text_bpf__bss *shared = shared_of(text);

	if (!shared)
		return 0;
	snprintf(shared->symbol, sizeof(shared->symbol), "%s", name);
	return run(text->program->progs.find_symbol) ? shared->piece_addr : 0;
}
