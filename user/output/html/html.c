#include "output/html/html.h"

#include <libdeflate.h>
#include <resolv.h>

#include "output/html/html_tabs.h"
#include "output/html/html_tracks.h"

enum {
	COMPRESSION_LEVEL = 6,
	DIFF_ROWS = 1000,
};

/* All but the data, put together from page/ by tools/build-page. */
static const unsigned char page[] = {
#include "html_page.inc"
};

/* Base 64 holds nothing that markup or script could mistake for its own. */
static void put_data(const char *id, const void *bytes, size_t size, FILE *out)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);

	if (!compressor)
		abort();

	size_t room = libdeflate_zlib_compress_bound(compressor, size);
	AUTO_FREE uint8_t *packed = xmalloc(room);
	size_t packed_size = libdeflate_zlib_compress(compressor, bytes, size, packed, room);
	size_t text_size = (packed_size + 2) / 3 * 4 + 1;
	AUTO_FREE char *text = xmalloc(text_size);

	libdeflate_free_compressor(compressor);
	b64_ntop(packed, packed_size, text, text_size);
	fprintf(out, "<script type=\"application/octet-stream\" id=\"%s\">", id);
	fputs(text, out);
	fputs("</script>\n", out);
}

static int put_page(json_object *model, struct flame *const *flames, size_t count, FILE *out,
		    struct error *err)
{
	AUTO_ARRAY uint8_t *numbers = html_add_tracks(model, flames, count);
	size_t size;

	json_put_text(model, "subject", flame_subject(flames[0]));
	const char *text =
		json_object_to_json_string_length(model, JSON_C_TO_STRING_NOSLASHESCAPE, &size);
	if (!text)
		return error_set(err, "the report is too large for one page");
	fwrite(page, 1, sizeof(page), out);
	put_data("model-data", text, size, out);
	put_data("track-data", numbers, arrlenu(numbers), out);
	return output_finish(out, err);
}

static void model_cleanup(json_object **model)
{
	json_object_put(*model);
}

#define AUTO_MODEL __attribute__((cleanup(model_cleanup)))

int output_html(const struct selection *selection, view_fn *asked,
		const struct view_options *options, FILE *out, struct error *err)
{
	AUTO_MODEL json_object *model = json_object_new_object();
	AUTO(report) *summary = report_new();

	view_summary(selection, summary);
	html_add_lines(model, summary);
	if (html_add_view_tabs(json_put_array(model, "tabs"), selection, asked, options, err) < 0)
		return -1;

	AUTO(flame) *running = flame_new(selection);
	AUTO(flame) *waiting = selection->off_cpu ? flame_new(selection->off_cpu) : NULL;
	return put_page(model, (struct flame *[]){ running, waiting }, waiting ? 2 : 1, out, err);
}

int output_html_diff(const struct diff *diff, const struct view_options *options, FILE *out,
		     struct error *err)
{
	AUTO_MODEL json_object *model = json_object_new_object();
	AUTO(report) *report = report_new();
	struct view_options shape = *options;

	shape.top = options->top ?: DIFF_ROWS;
	if (view_diff(diff, DIFF_ALL, &shape, report, err) < 0)
		return -1;
	html_add_lines(model, &(struct report){ .headlines = report->headlines });
	html_add_diff_tabs(json_put_array(model, "tabs"), report);

	AUTO(flame) *flame = flame_of_diff(diff);
	return put_page(model, &flame, 1, out, err);
}
