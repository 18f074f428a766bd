#include "capture/info.h"

#include <stdarg.h>
#include <stdio.h>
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

void capture_info_add_note(struct capture_info *info, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list args;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		abort(); /* only for want of memory */
	va_end(args);
	array_for_each(note, info->notes)
		if (strcmp(*note, text) == 0)
			return;
	arrput(info->notes, TAKE(text));
}

int capture_info_find_event(const struct capture_info *info, uint32_t flag)
{
	array_for_each(event, info->events)
		if (event->flags & flag)
			return (int)(event - info->events);
	return -1;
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
