#include "store/folded_input.h"

#include <ctype.h>
#include <string.h>

#include "symbolize/locate.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define KERNEL_SUFFIX "_[k]"
#define INCOMPLETE_MARK "[incomplete]"

struct slice {
	const char *at, *end;
};

/* A frame of the line before, with which sorted text shares most of the next. */
struct folded_step {
	struct slice text;
	uint32_t stack;
};

struct folded_parser {
	struct profile *profile;
	struct idmap locations; /* by whether a frame is the kernel's, and its name */
	struct folded_step *path;
	uint64_t total;
};

static size_t length_of(struct slice text)
{
	return text.end - text.at;
}

static bool are_equal(struct slice a, struct slice b)
{
	return length_of(a) == length_of(b) && memcmp(a.at, b.at, length_of(a)) == 0;
}

static struct slice slice_of(const char *text)
{
	return (struct slice){ text, text + strlen(text) };
}

/* Takes the text up to the next separator off the front of `rest`. */
static struct slice split(struct slice *rest, char separator)
{
	const char *stop = memchr(rest->at, separator, length_of(*rest));
	struct slice part = { rest->at, stop ?: rest->end };

	rest->at = stop ? stop + 1 : rest->end;
	return part;
}

static struct slice trim_end(struct slice text)
{
	while (text.end > text.at && isspace((unsigned char)text.end[-1]))
		text.end--;
	return text;
}

/* Takes the last word off a line, if that starts with a digit and has something before it. */
static bool split_count(struct slice *line, struct slice *count)
{
	*count = (struct slice){ line->end, line->end };
	while (count->at > line->at && !isblank((unsigned char)count->at[-1]))
		count->at--;
	if (count->at == line->at || !isdigit((unsigned char)*count->at))
		return false;
	line->end = count->at;
	*line = trim_end(*line);
	return length_of(*line) > 0;
}

/* The next line that is not blank or a comment; an empty one at the end. */
static struct slice next_line(struct slice *rest, size_t *number)
{
	while (length_of(*rest)) {
		struct slice line = trim_end(split(rest, '\n'));
		size_t mark = strlen(BYTE_ORDER_MARK);

		++*number;
		if (length_of(line) >= mark && memcmp(line.at, BYTE_ORDER_MARK, mark) == 0)
			line.at += mark;

		/* A thread's name may start with '#' too, but is followed by a stack. */
		if (length_of(line) && (*line.at != '#' || memchr(line.at, ';', length_of(line))))
			return line;
	}
	return *rest;
}

static struct slice text_of(const struct file_bytes *file)
{
	return (struct slice){ (const char *)file->data, (const char *)file->data + file->size };
}

bool folded_input_is_likely(const struct file_bytes *file)
{
	struct slice rest = text_of(file), count;
	size_t number = 0;
	struct slice line = next_line(&rest, &number);

	return !memchr(line.at, '\0', length_of(line)) && split_count(&line, &count);
}

static uint32_t add_string(struct profile *profile, struct slice text)
{
	char copy[PROFILE_MAX_STRING + 1];
	size_t length = MIN(length_of(text), PROFILE_MAX_STRING);

	memcpy(copy, text.at, length);
	copy[length] = '\0';
	return profile_add_string(profile, copy);
}

/* Whether it has the form "[object+0xSTART]". */
static bool is_unnamed(const char *name)
{
	return strcmp(name, UNKNOWN_NAME) == 0 ||
	       (name[0] == '[' && strstr(name, "+0x") && name[strlen(name) - 1] == ']');
}

static uint32_t location_of(struct folded_parser *parser, struct slice frame)
{
	struct profile *profile = parser->profile;
	size_t suffix = strlen(KERNEL_SUFFIX);
	bool is_kernel =
		length_of(frame) > suffix && memcmp(frame.end - suffix, KERNEL_SUFFIX, suffix) == 0;

	frame.end -= is_kernel ? suffix : 0;

	uint32_t name = add_string(profile, frame) ?: profile_add_string(profile, UNKNOWN_NAME);
	uint32_t *id = idmap_slot(&parser->locations, idmap_pair(is_kernel, name));
	if (*id == NO_ID) {
		struct profile_object object = {
			.name = is_kernel ? profile_add_string(profile, "[kernel]") : 0,
			.kind = is_kernel ? OBJECT_KERNEL : OBJECT_UNKNOWN,
		};
		struct place place = {
			.function = { name, profile_add_object(profile, &object),
				      is_unnamed(profile_string(profile, name)) },
			.symbol_offset = NO_ID,
		};
		struct location location = locate_frames(profile, &place, NULL, 0);

		*id = profile_add_location(profile, &location);
	}
	return *id;
}

static int parse_stack(struct folded_parser *parser, struct slice frames, uint32_t *stack,
		       struct error *err)
{
	size_t depth = 0;

	*stack = NO_ID;
	do {
		struct slice frame = split(&frames, ';');

		if (depth == PROFILE_MAX_DEPTH)
			return error_set(err, "the stack is deeper than %d, which is the limit",
					 PROFILE_MAX_DEPTH);
		if (depth == arrlenu(parser->path) || !are_equal(frame, parser->path[depth].text)) {
			arrsetlen(parser->path, depth + 1);
			parser->path[depth] = (struct folded_step){
				frame, profile_add_stack(parser->profile, *stack,
							 location_of(parser, frame))
			};
		}
		*stack = parser->path[depth++].stack;
	} while (length_of(frames));
	return 0;
}

static int parse_count(struct folded_parser *parser, struct slice digits, uint64_t *count,
		       struct error *err)
{
	unsigned __int128 value = 0;

	for (const char *at = digits.at; at < digits.end; at++) {
		if (!isdigit((unsigned char)*at))
			return error_set(err, "the count is not a whole number");
		value = value * 10 + (*at - '0');
		if (parser->total + value > INT64_MAX)
			return error_set(err, "the counts add up to 2^63 or more");
	}
	parser->total += *count = value;
	return 0;
}

static int parse_line(struct folded_parser *parser, struct slice line, struct error *err)
{
	struct sample sample = { .access = NO_ID, .cpu = NO_CPU, .end = STACK_UNCHECKED };
	struct slice digits;

	if (memchr(line.at, '\0', length_of(line)) || !split_count(&line, &digits))
		return error_set(err, "expected \"comm;root;...;leaf COUNT\"");
	if (memchr(line.at, '\r', length_of(line)))
		return error_set(err, "lines must end in LF or CRLF, not in CR alone");
	if (parse_count(parser, digits, &sample.count, err) < 0)
		return -1;
	if (!sample.count)
		return 0;

	struct slice comm = split(&line, ';'), after_first = line;
	if (are_equal(split(&after_first, ';'), slice_of(INCOMPLETE_MARK))) {
		sample.end = STACK_CUT;
		line = after_first;
	} else if (!length_of(line)) {
		line = comm; /* from a tool that writes no thread names: it is the only function */
	}
	if (parse_stack(parser, line, &sample.stack, err) < 0)
		return -1;

	struct thread thread = { NO_ID, NO_ID, add_string(parser->profile, comm) };
	sample.thread = profile_add_thread(parser->profile, &thread);
	sample.period = sample.count;
	arrput(parser->profile->samples, sample);
	return 0;
}

static void parser_clear(struct folded_parser *parser)
{
	profile_free(parser->profile);
	idmap_clear(&parser->locations);
	arrfree(parser->path);
}

int folded_input_read(const struct file_bytes *file, struct profile **out, struct error *err)
{
	__attribute__((
		cleanup(parser_clear))) struct folded_parser parser = { .profile = profile_new() };
	struct profile_event event = { .period = 1,
				       .name = profile_add_string(parser.profile, "samples") };
	struct slice rest = text_of(file), line;

	arrput(parser.profile->runs, ((struct run){ .method = METHOD_FOLDED }));
	arrput(parser.profile->events, event);
	for (size_t number = 0; length_of(line = next_line(&rest, &number));) {
		if (parse_line(&parser, line, err) < 0)
			return error_wrap(err, "line %zu", number);
	}
	profile_drop_index(parser.profile);
	*out = TAKE(parser.profile);
	return 0;
}
