#include "capture/info.h"

#include <string.h>

#include "base/array.h"

void capture_info_add_loss(struct capture_info *info, const char *reason, uint64_t count)
{
	if (!count)
		return;
	array_for_each(loss, info->losses) {
		if (strcmp(loss->reason, reason) == 0) {
			loss->count += count;
			return;
		}
	}
	arrput(info->losses, ((struct capture_loss){ xstrdup(reason), count }));
}

void capture_info_add_fact(struct capture_info *info, const char *name, const char *value)
{
	if (value && *value)
		arrput(info->facts, ((struct capture_fact){ xstrdup(name), xstrdup(value) }));
}

void capture_info_clear(struct capture_info *info)
{
	array_for_each(event, info->events)
		free(event->name);
	array_for_each(loss, info->losses)
		free(loss->reason);
	array_for_each(fact, info->facts) {
		free(fact->name);
		free(fact->value);
	}
	array_for_each(note, info->notes)
		free(*note);
	arrfree(info->events);
	arrfree(info->losses);
	arrfree(info->facts);
	arrfree(info->notes);
	free(info->command);
	*info = (struct capture_info){ 0 };
}
