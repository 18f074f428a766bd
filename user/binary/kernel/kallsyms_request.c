/* Reads the running kernel's list of functions, in the background. */
#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>

#include "base/background.h"
#include "base/text.h"
#include "binary/kernel/kallsyms.h"

enum {
	MAX_BPF_FUNCTIONS = 256, /* in one program */
	READ_BYTES = 64 << 10
};

struct kallsyms_request {
	struct background job;
	atomic_bool is_cancelled;
	struct kallsyms *list;
};

static void read_bpf_functions(struct idmap *sizes, struct idmap *program_ids)
{
	for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
		uint64_t addrs[MAX_BPF_FUNCTIONS] = { 0 };
		uint32_t lengths[MAX_BPF_FUNCTIONS] = { 0 };
		struct bpf_prog_info info = { .nr_jited_ksyms = MAX_BPF_FUNCTIONS,
					      .nr_jited_func_lens = MAX_BPF_FUNCTIONS,
					      .jited_ksyms = (uintptr_t)addrs,
					      .jited_func_lens = (uintptr_t)lengths };
		uint32_t info_size = sizeof(info);
		AUTO_FD int fd = bpf_prog_get_fd_by_id(id);

		if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &info_size) < 0)
			continue;
		for (size_t i = 0; i < MAX_BPF_FUNCTIONS && addrs[i]; i++) {
			*idmap_slot(sizes, addrs[i]) = lengths[i];
			*idmap_slot(program_ids, addrs[i]) = id;
		}
	}
}

/* NULL if it cannot be read whole, or is no longer wanted. */
static char *read_text(const struct kallsyms_request *request)
{
	AUTO_FD int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	AUTO_FREE char *text = NULL;

	for (size_t size = 0, capacity = 0; fd >= 0 && !request->is_cancelled;) {
		if (capacity - size < READ_BYTES) {
			capacity = 2 * capacity + READ_BYTES;
			text = xrealloc(text, capacity);
		}

		ssize_t got = read(fd, text + size, READ_BYTES - 1);
		if (got < 0)
			break;
		size += got;
		text[size] = '\0';
		if (!got)
			return TAKE(text);
	}
	return NULL;
}

static void load(void *context)
{
	struct kallsyms_request *request = context;
	AUTO_IDMAP struct idmap bpf_sizes = { 0 };
	struct idmap program_ids = { 0 };
	char *text = read_text(request);

	if (text)
		read_bpf_functions(&bpf_sizes, &program_ids);
	request->list = kallsyms_parse(text, &bpf_sizes);
	request->list->program_by_start = program_ids;
}

bool kallsyms_is_unloaded(struct kallsyms *list, uint64_t runtime_addr)
{
	static const char prefix[] = "bpf_prog_";
	const struct raw_symbol *function = symbol_table_find(&list->functions, runtime_addr);

	if (!function || !function->name || !text_starts_with(function->name, prefix))
		return false;

	/* One without an id went while the list was read, unless ids are not ours to see. */
	uint32_t id = idmap_get(&list->program_by_start, function->start), next;
	int status = bpf_prog_get_next_id(id == NO_ID ? 0 : id - 1, &next);
	return status == 0 ? next != id : status == -ENOENT;
}

struct kallsyms_request *kallsyms_request_start(void)
{
	struct kallsyms_request *request = NEW(struct kallsyms_request);

	background_start(&request->job, load, request);
	return request;
}

struct kallsyms *kallsyms_request_wait(struct kallsyms_request *request)
{
	AUTO_FREE struct kallsyms_request *owned = request;

	background_wait(&owned->job);
	return owned->list;
}

void kallsyms_request_cancel(struct kallsyms_request *request)
{
	if (!request)
		return;
	request->is_cancelled = true;
	kallsyms_free(kallsyms_request_wait(request));
}
