#include "capture/perf_data/perf_data.h"

static void check_sample(void *context, const struct resolved_sample *sample)
{
	const struct capture_info *info = context;

	if (!sample->depth || sample->depth > MAX_STACK_DEPTH ||
	    !info->events[sample->event->sample.event].name)
		abort();
	for (uint32_t i = 0; i < sample->depth; i++) {
		if (object_info(sample->frames[i].object)->kind == OBJECT_UNKNOWN &&
		    sample->frames[i].addr > INT64_MAX)
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct object_search search = { .symfs = "/nonexistent" };
	const struct file_bytes file = { .data = data, .size = size };
	AUTO(object_set) *objects = object_set_new(&search);
	AUTO_CAPTURE_INFO struct capture_info info = { 0 };
	struct error err;

	perf_data_read(&file, objects, (struct sample_sink){ check_sample, &info }, &info, &err);
	return 0;
}
