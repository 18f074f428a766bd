#include "capture/engine.h"

#include "capture/wait_stacks.h"

struct engine {
	struct capture_source *source;
	struct tasks *tasks;
	struct resolver *resolver;
	struct wait_stacks *waits;
};

struct engine *engine_new(struct capture_source *source, struct object_set *objects)
{
	struct engine *engine = NEW(struct engine);

	engine->source = source;
	engine->tasks = tasks_new();
	engine->resolver = resolver_new(objects, engine->tasks, source->kernel);
	engine->waits = wait_stacks_new();
	return engine;
}

void engine_free(struct engine *engine)
{
	if (!engine)
		return;
	wait_stacks_free(engine->waits);
	resolver_free(engine->resolver);
	tasks_free(engine->tasks);
	free(engine);
}

const struct resolved_sample *engine_next(struct engine *engine)
{
	struct capture_source *source = engine->source;
	const struct event *event;

	while ((event = source->operations->next(source, engine->tasks))) {
		const struct resolved_sample *sample = resolver_follow(engine->resolver, event);

		source->operations->learn(source, engine->tasks, event, sample);
		if (event->kind == EVENT_WAIT_STACK || event->kind == EVENT_WAIT_SUM)
			sample = wait_stacks_follow(engine->waits, event, sample);
		if (sample)
			return sample;
	}
	tasks_expire(engine->tasks, source->horizon_ns);
	return NULL;
}

void engine_forget(struct engine *engine, const struct object *object)
{
	struct capture_source *source = engine->source;

	if (source->operations->forget)
		source->operations->forget(source, object);
}
