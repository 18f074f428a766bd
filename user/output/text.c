#include "output/text.h"

#include <string.h>
#include <sys/ioctl.h>

#include "base/text.h"
#include "output/sample_text.h"
#include "output/shorten.h"

enum {
	DEFAULT_WIDTH = 80,
	MIN_WIDTH = 40,
	MAX_WIDTH = 10000,
};

struct page {
	const struct text_style *style;
	FILE *out;
	bool is_started;
};

static const char *setting(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

/* The name is enough, and still tells where the locale itself is not installed. */
static bool locale_is_utf8(void)
{
	const char *name = setting("LC_ALL") ?: setting("LC_CTYPE");

	name = name ?: setting("LANG");
	return name && (strcasestr(name, "utf-8") || strcasestr(name, "utf8"));
}

struct text_style text_style_of(FILE *out)
{
	struct winsize window = { 0 };
	bool is_terminal = ioctl(fileno(out), TIOCGWINSZ, &window) == 0;
	size_t width = strtoul(setting("COLUMNS") ?: "", NULL, 10) ?: window.ws_col;

	return (struct text_style){
		.width = width ? MAX(MIN_WIDTH, MIN(width, MAX_WIDTH)) : DEFAULT_WIDTH,
		.has_colour = is_terminal && !setting("NO_COLOR") &&
			      strcmp(setting("TERM") ?: "", "dumb") != 0,
		.glyphs = locale_is_utf8() ? &unicode_glyphs : &ascii_glyphs,
	};
}

static void write_ink(void *context, const char *text, enum ink ink)
{
	static const char *const codes[] = {
		[INK_DIM] = "2",   [INK_STRONG] = "1", [INK_HOT] = "1;31",
		[INK_WARM] = "33", [INK_WORSE] = "31", [INK_BETTER] = "32",
	};
	const struct page *page = context;

	if (page->style->has_colour && codes[ink])
		fprintf(page->out, "\033[%sm%s\033[0m", codes[ink], text);
	else
		fputs(text, page->out);
}

static void write_paragraph(struct page *page, const char *text, enum ink ink)
{
	AUTO_FREE char *copy = text_make_printable(xstrdup(text));
	const char *indent = "";

	for (char *line = copy; *line; indent = "  ") {
		char *end = line + text_line_bytes(line, page->style->width - strlen(indent));
		char *next = end + strspn(end, " ");

		*end = '\0';
		fputs(indent, page->out);
		write_ink(page, line, ink);
		fputc('\n', page->out);
		line = next;
	}
}

static void start_section(struct page *page)
{
	if (page->is_started)
		fputc('\n', page->out);
	page->is_started = true;
}

static void write_cut(struct page *page, const struct table *table)
{
	size_t count = table->rows_cut;

	if (!count)
		return;
	AUTO_FREE char *line = xasprintf(
		"%s %s%zu more row%s (--top N, --percent-limit P)", page->style->glyphs->ellipsis,
		table->is_cut_further ? "at least " : "", count, text_plural(count));
	write_paragraph(page, line, INK_DIM);
}

static void write_table(struct page *page, const struct table *table)
{
	AUTO(table_layout) *layout =
		table_layout_new(table, page->style->width, page->style->glyphs);
	struct pen pen = { write_ink, page };

	start_section(page);
	write_paragraph(page, table->title, INK_STRONG);
	if (table_has_headings(table)) {
		table_layout_heading(layout, &pen);
		fputc('\n', page->out);
	}
	for (size_t row = 0; row < arrlenu(table->rows) && !ferror(page->out); row++) {
		table_layout_row(layout, row, &pen);
		fputc('\n', page->out);
	}
	write_cut(page, table);
}

static void write_lines(struct page *page, const char **lines, enum ink first_ink)
{
	if (lines)
		start_section(page);
	array_for_each(line, lines)
		write_paragraph(page, *line, line == lines ? first_ink : INK_PLAIN);
}

int text_write(const struct report *report, const struct text_style *style, FILE *out,
	       struct error *err)
{
	struct page page = { style, out, false };

	/* Scripts read a list of samples, so nothing else goes with it. */
	if (report->samples) {
		sample_text_write(report->samples, out);
		return output_finish(out, err);
	}
	write_lines(&page, report->headlines, INK_STRONG);
	array_for_each(table, report->tables) {
		if ((*table)->title && ((*table)->rows || (*table)->rows_cut))
			write_table(&page, *table);
	}
	write_lines(&page, report->notes, INK_PLAIN);
	return output_finish(out, err);
}

int output_text(const struct report *report, FILE *out, struct error *err)
{
	struct text_style style = text_style_of(out);

	return text_write(report, &style, out, err);
}
