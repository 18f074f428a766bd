#include "output/cell_text.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/words.h"
#include "base/text.h"

static char *null_text(unsigned flags)
{
	return xstrdup(flags & COLUMN_BLANK_NULL ? "" : "-");
}

static char *number_text(double number, unsigned flags)
{
	const char *sign = (flags & COLUMN_SIGNED) && number > 0 ? "+" : "";
	double size = fabs(number);

	if (!isfinite(number))
		return null_text(flags);
	if ((flags & COLUMN_PERCENT) && !(flags & COLUMN_SIGNED) && number > 0 && number < 0.05)
		return xstrdup("<0.1%");
	if (flags & COLUMN_PERCENT)
		return xasprintf("%s%.1f%%", sign, number);
	return xasprintf("%s%.*f", sign, size >= 1000 ? 0 : 1 + (size < 10), number);
}

char *cell_text(const struct cell *cell, unsigned flags)
{
	switch (cell->kind) {
	case CELL_TEXT:
		return text_make_printable(xstrdup(cell->text));
	case CELL_COUNT:
		return xasprintf("%" PRIu64, cell->count);
	case CELL_NUMBER:
		return number_text(cell->number, flags);
	case CELL_ADDRESS:
		return xasprintf("0x%" PRIx64, cell->address);
	case CELL_FLAG:
		return xstrdup(cell->flag ? "yes" : "no");
	case CELL_LIST:
		return words_of_ranges(cell->list, cell->list_size);
	case CELL_PATH:
		return text_make_printable(words_join(cell->path, cell->list_size, ";"));
	case CELL_NULL:
		break;
	}
	return null_text(flags);
}
