#include "output/svg.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "analysis/view_parts.h"
#include "base/text.h"
#include "output/flame.h"
#include "output/shorten.h"

/* Lengths are in pixels. */
enum {
	PICTURE_WIDTH = 1200,
	MARGIN = 12,
	GRAPH_WIDTH = PICTURE_WIDTH - 2 * MARGIN,
	ROW_HEIGHT = 18,
	BASELINE = 13,
	PADDING = 3,
	SWATCH = 11,
	LEGEND_HEIGHT = 30,
	MIN_LABEL_COLUMNS = 5,
	HAIRLINE_WIDTH = 6,
	HAIRLINE_ROWS = 4, /* the graph ends this far below the last box that is wider */
	MAX_BOXES = 10000, /* beyond which the narrowest go, up to a width of: */
	MAX_DROPPED_WIDTH = 16,
};

#define MIN_BOX_WIDTH 1.0
#define COLUMN_WIDTH 7.25 /* of a 12-pixel monospace font */
#define INLINED_OPACITY 0.45

static const char style[] =
	"text{font:12px ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace;fill:#1b1f24}"
	"g text{pointer-events:none}g:hover rect{stroke:#1b1f24}"
	".heading{font-weight:bold}.inlined{font-style:italic}.paper{fill:#fff}"
	".user{fill:#f5b759}.kernel{fill:#62c0a8}.waiting{fill:#94c0f7}.plain{fill:#dfe2e7}"
	".worse{fill:#f0782d}.better{fill:#4f9cf0}"
	"@media(prefers-color-scheme:dark){text{fill:#f2f4f7}g:hover rect{stroke:#f2f4f7}"
	".paper{fill:#14171c}.user{fill:#9a5f14}.kernel{fill:#1c7565}.waiting{fill:#3465b4}"
	".plain{fill:#343a44}.worse{fill:#c24e0a}.better{fill:#1f6bd0}}";

struct box {
	uint32_t node, run, depth;
	double left, width;
};

struct graph {
	struct flame *flame;
	struct box *boxes; /* growable array */
	uint32_t row_count;
};

struct picture {
	struct report *report; /* its headlines are the caption */
	struct graph *graphs;  /* growable array */
	FILE *out;
	size_t top; /* of what is drawn next */
};

static void put_escaped(const char *text, FILE *out)
{
	AUTO_FREE char *printable = text_make_printable(xstrdup(text));

	for (const char *at = printable; *at; at++) {
		/* XML has no way to write U+FFFE or U+FFFF. */
		if (text_starts_with(at, "\xef\xbf\xbe") || text_starts_with(at, "\xef\xbf\xbf")) {
			fputc('?', out);
			at += 2;
		} else if (strchr("<>&", *at)) {
			fputs(*at == '&' ? "&amp;" : *at == '<' ? "&lt;" : "&gt;", out);
		} else {
			fputc(*at, out);
		}
	}
}

/* In a diff both sides count, so that what is gone shows as well as what is new. */
static double run_size(const struct flame *flame, uint32_t run)
{
	return flame_cost(flame, &flame->loads[run], OLD) +
	       flame_cost(flame, &flame->loads[run], NEW);
}

static double run_width(const struct flame *flame, uint32_t run)
{
	double whole = run_size(flame, 0);

	return whole > 0 ? GRAPH_WIDTH * run_size(flame, run) / whole : 0;
}

static size_t count_boxes(const struct flame *flame, double min_width)
{
	size_t count = 0;

	array_for_each(run, flame->runs.items) {
		if (run_width(flame, run - flame->runs.items) >= min_width)
			count += run->last - run->first + 1;
	}
	return count;
}

static void choose_boxes(struct graph *graph)
{
	const struct node_run *runs = graph->flame->runs.items;
	AUTO_FREE uint32_t *depth_below = xcalloc(arrlenu(runs), sizeof(*depth_below));
	double min_width = MIN_BOX_WIDTH;

	while (count_boxes(graph->flame, min_width) > MAX_BOXES && min_width < MAX_DROPPED_WIDTH)
		min_width *= 2;
	for (uint32_t i = 0; i < arrlenu(runs); i++) {
		struct box box = { .node = runs[i].first,
				   .run = i,
				   .depth = i ? depth_below[runs[i].parent] : 0,
				   .width = run_width(graph->flame, i) };

		for (; box.width >= min_width && box.node <= runs[i].last; box.node++, box.depth++)
			arrput(graph->boxes, box);
		depth_below[i] = box.depth;
	}
}

/* Parents come before their children, and siblings widest first. */
static int compare_boxes(const void *left, const void *right)
{
	const struct box *a = left, *b = right;

	return COMPARE(a->depth, b->depth) ?: COMPARE(b->width, a->width) ?: COMPARE(a->node, b->node);
}

/* A few deep, rare stacks would make the picture mostly blank. The boxes are in order. */
static void trim_hairlines(struct graph *graph)
{
	uint32_t max_depth = 0;

	for (size_t i = 0; i < arrlenu(graph->boxes); i++) {
		uint32_t depth = graph->boxes[i].depth;

		if (graph->boxes[i].width > HAIRLINE_WIDTH)
			max_depth = depth + HAIRLINE_ROWS;
		if (depth > max_depth)
			arrdeln(graph->boxes, i, arrlenu(graph->boxes) - i);
	}
}

/* Takes the flame. */
static void add_graph(struct picture *picture, struct flame *flame)
{
	struct graph graph = { .flame = flame };
	const struct node_run *runs = flame->runs.items;
	AUTO_FREE double *next_left = xcalloc(arrlenu(runs), sizeof(*next_left));

	choose_boxes(&graph);
	array_sort(graph.boxes, compare_boxes);
	trim_hairlines(&graph);
	array_for_each(box, graph.boxes) {
		const struct node_run *run = &runs[box->run];

		if (!box->run) {
			next_left[0] = MARGIN;
		} else if (box->node == run->first) {
			next_left[box->run] = next_left[run->parent];
			next_left[run->parent] += box->width;
		}
		box->left = next_left[box->run];
		graph.row_count = box->depth + 1;
	}
	arrput(picture->graphs, graph);
}

/*
 * From -1 (gone) to 1 (new): the change, less two standard errors of sampling, as a fraction of the
 * larger side. The page's paint.js colours by the same rule.
 */
static double clear_change(const struct flame *flame, const struct flame_load *load)
{
	double old = flame_cost(flame, load, OLD), new = flame_cost(flame, load, NEW);
	double variance = old * old / (double)MAX(load->total[OLD].samples, 1) +
			  new *new / (double)MAX(load->total[NEW].samples, 1);

	return copysign(fmax(0, fabs(new - old) - 2 * sqrt(variance)), new - old) / fmax(old, new);
}

static const struct flame_label *label_of(const struct flame *flame, const struct box *box)
{
	return &flame->labels[path_trie_label(&flame->nodes, box->node)];
}

static bool is_inlined(const struct flame *flame, const struct box *box)
{
	return path_trie_has_mark(&flame->nodes, box->node, PATH_INLINED);
}

struct paint {
	const char *class;
	double opacity;
};

static struct paint paint_of(const struct flame *flame, const struct box *box)
{
	const struct flame_label *label = label_of(flame, box);

	if (flame->diff) {
		double change = clear_change(flame, &flame->loads[box->run]);

		if (change == 0)
			return (struct paint){ "plain", 1 };
		return (struct paint){ change > 0 ? "worse" : "better",
				       0.2 + 0.8 * sqrt(fabs(change)) };
	}
	if (label->kind == FLAME_NO_FUNCTION)
		return (struct paint){ "plain", 1 };

	/* Neighbours differ a little, and a function looks the same wherever it appears. */
	double shade = 1 - 0.08 * (double)(XXH3_64bits(label->name, strlen(label->name)) % 4);
	const char *own = flame->is_waiting ? "waiting" : "user";
	return (struct paint){ label->kind == FLAME_KERNEL ? "kernel" : own,
			       is_inlined(flame, box) ? INLINED_OPACITY : shade };
}

static const char *amount_text(struct report *report, const struct flame *flame,
			       const struct flame_load *load)
{
	if (flame->diff) {
		double old = flame_cost(flame, load, OLD), new = flame_cost(flame, load, NEW);
		const char *change = new > 0 ? "new" : "gone";

		if (old > 0 && new > 0)
			change = report_format(report, "%+.1f%%", 100 * (new / old - 1));
		return report_format(report, "%.2f → %.2f %s, %s", old, new, flame->diff->unit,
				     change);
	}

	struct weight total = load->total[0];
	double percent = selection_percent(flame->sides[0].selection, total.period);
	if (flame->is_waiting)
		return report_format(report, "%s blocked, %.2f%%",
				     view_format_duration(report, total.period), percent);
	return report_format(report, "%s sample%s, %.2f%%",
			     view_format_count(report, total.samples), text_plural(total.samples),
			     percent);
}

static void put_text(const char *text, const char *class, double left, size_t top, FILE *out)
{
	fprintf(out, "<text x=\"%.1f\" y=\"%zu\"", left, top + BASELINE);
	if (class)
		fprintf(out, " class=\"%s\"", class);
	fputc('>', out);
	put_escaped(text, out);
	fputs("</text>", out);
}

static void put_rect(struct paint paint, double left, size_t top, double width, int height,
		     FILE *out)
{
	fprintf(out,
		"<rect x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\" class=\"%s\" fill-opacity=\"%.2g\"/>",
		left, top, width, height, paint.class, paint.opacity);
}

static void put_box(const struct picture *picture, const struct flame *flame, const struct box *box)
{
	const struct flame_label *label = label_of(flame, box);
	const char *mark = label->kind == FLAME_KERNEL ? " [k]" : "";
	size_t top = picture->top + (size_t)box->depth * ROW_HEIGHT;
	size_t columns = (size_t)(fmax(0, box->width - 2 * PADDING) / COLUMN_WIDTH);
	AUTO_FREE char *title =
		xasprintf("%s%s (%s%s%s%s)", label->name, mark, label->object,
			  *label->object ? ", " : "", is_inlined(flame, box) ? "inlined, " : "",
			  amount_text(picture->report, flame, &flame->loads[box->run]));

	fputs("<g><title>", picture->out);
	put_escaped(title, picture->out);
	fputs("</title>", picture->out);
	put_rect(paint_of(flame, box), box->left, top, box->width - fmin(1, box->width / 4),
		 ROW_HEIGHT - 1, picture->out);
	if (columns >= MIN_LABEL_COLUMNS) {
		AUTO_FREE char *name = shorten_name(label->name, columns, "…");
		bool has_room = text_width(name) + strlen(mark) <= columns;
		AUTO_FREE char *text = xasprintf("%s%s", name, has_room ? mark : "");

		put_text(text, is_inlined(flame, box) ? "inlined" : NULL, box->left + PADDING, top,
			 picture->out);
	}
	fputs("</g>\n", picture->out);
}

static void put_legend(struct picture *picture, const struct flame *flame)
{
	const char *own = flame->is_waiting ? "waiting" : "user";
	const struct {
		const char *text;
		struct paint paint;
	} plain[] = { { own, { own, 1 } },
		      { "kernel [k]", { "kernel", 1 } },
		      { "inlined", { own, INLINED_OPACITY } } },
	  diff[] = { { "costs more", { "worse", 1 } },
		     { "costs less", { "better", 1 } },
		     { "within sampling noise. Widths are old plus new.", { "plain", 1 } } },
	  *keys = flame->diff ? diff : plain;
	size_t top = picture->top + (LEGEND_HEIGHT - ROW_HEIGHT) / 2;
	double left = MARGIN;

	for (size_t i = 0; i < ARRAY_SIZE(plain); i++) {
		put_rect(keys[i].paint, left, top + PADDING, SWATCH, SWATCH, picture->out);
		put_text(keys[i].text, NULL, left + SWATCH + 2 * PADDING, top, picture->out);
		left += COLUMN_WIDTH * (double)(strlen(keys[i].text) + 5);
	}
	fputc('\n', picture->out);
	picture->top += LEGEND_HEIGHT;
}

static void put_line(struct picture *picture, const char *text, const char *class)
{
	AUTO_FREE char *line = shorten_end(text, (size_t)(GRAPH_WIDTH / COLUMN_WIDTH), "…");

	put_text(line, class, MARGIN, picture->top, picture->out);
	fputc('\n', picture->out);
	picture->top += ROW_HEIGHT;
}

static void put_start(struct picture *picture)
{
	const char *subject = flame_subject(picture->graphs[0].flame);
	size_t height = MARGIN + MARGIN + (1 + arrlenu(picture->report->headlines)) * ROW_HEIGHT;

	array_for_each(graph, picture->graphs)
		height += LEGEND_HEIGHT + (size_t)graph->row_count * ROW_HEIGHT;
	fprintf(picture->out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" viewBox=\"0 0 %d %zu\">\n"
		"<style>%s</style>\n<rect width=\"100%%\" height=\"100%%\" class=\"paper\"/>\n",
		PICTURE_WIDTH, height, PICTURE_WIDTH, height, style);
	picture->top = MARGIN;
	put_line(picture, *subject ? subject : "Flame graph", "heading");
	array_for_each(line, picture->report->headlines)
		put_line(picture, *line, NULL);
}

/* Frees the graphs. */
static int put_picture(struct picture *picture, struct error *err)
{
	put_start(picture);
	array_for_each(graph, picture->graphs) {
		put_legend(picture, graph->flame);
		array_for_each(box, graph->boxes)
			put_box(picture, graph->flame, box);
		picture->top += (size_t)graph->row_count * ROW_HEIGHT;
		arrfree(graph->boxes);
		flame_free(graph->flame);
	}
	arrfree(picture->graphs);
	fputs("</svg>\n", picture->out);
	return output_finish(picture->out, err);
}

int output_svg(const struct selection *selection, FILE *out, struct error *err)
{
	AUTO(report) *report = report_new();
	struct picture picture = { .report = report, .out = out };

	view_summary(selection, report);
	add_graph(&picture, flame_new(selection));
	if (selection->off_cpu)
		add_graph(&picture, flame_new(selection->off_cpu));
	return put_picture(&picture, err);
}

int output_svg_diff(const struct diff *diff, const struct view_options *options, FILE *out,
		    struct error *err)
{
	AUTO(report) *report = report_new();
	struct picture picture = { .report = report, .out = out };

	if (view_diff(diff, 0, options, report, err) < 0)
		return -1;
	add_graph(&picture, flame_of_diff(diff));
	return put_picture(&picture, err);
}
