#include "binary/kernel/kernel_text.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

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

bool kernel_text_read(struct kernel_text *text, uint64_t runtime_addr, void *bytes, size_t size)
{
	if (!text->was_tried) {
		libbpf_print_fn_t printer = libbpf_set_print(NULL);

		text->program = kernel_text_bpf__open_and_load();
		libbpf_set_print(printer);
		text->was_tried = true;
	}
	if (!text->program)
		return false;

	struct kernel_text_bpf__bss *shared = text->program->bss;
	for (size_t done = 0; done < size; done += shared->piece_size) {
		LIBBPF_OPTS(bpf_test_run_opts, run);

		shared->piece_addr = runtime_addr + done;
		shared->piece_size = MIN(size - done, sizeof(shared->piece));
		if (bpf_prog_test_run_opts(bpf_program__fd(text->program->progs.read_piece), &run) <
			    0 ||
		    run.retval)
			return false;
		memcpy((uint8_t *)bytes + done, shared->piece, shared->piece_size);
	}
	return true;
}
