#include "capture/engine.h"
#include "capture/perf_data/perf_data.h"

static void check_sample(const struct capture_info *info, const struct resolved_sample *sample)
{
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
	AUTO(perf_data) *recording = NULL;
	struct error err;

	if (perf_data_open(&file, objects, &info, &recording, &err) < 0)
		return 0;

	AUTO(engine) *engine = engine_new(perf_data_source(recording), objects);
	for (const struct resolved_sample *sample; (sample = engine_next(engine));)
		check_sample(&info, sample);
	perf_data_finish(recording, &err);
	return 0;
}
