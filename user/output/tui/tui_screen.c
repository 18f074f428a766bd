#include "output/tui/tui_screen.h"

#include <curses.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <termios.h>

#include "output/shorten.h"
#include "output/text.h"

enum {
	ESCAPE_WAIT_MS = 50,
	OWN = -1, /* the terminal's own colour */
};

struct colours {
	short text, ground;
};

struct look {
	attr_t attributes, without_colour;
	struct colours of_8, of_256;
};

#define UNCOLOURED(attributes)                                                                     \
	{                                                                                          \
		attributes, attributes, { OWN, OWN },                                              \
		{                                                                                  \
			OWN, OWN                                                                   \
		}                                                                                  \
	}
#define FLAME(of_8, of_256)                                                                        \
	{                                                                                          \
		A_NORMAL, A_NORMAL, { COLOR_BLACK, of_8 },                                         \
		{                                                                                  \
			16, of_256                                                                 \
		}                                                                                  \
	}

/* Worse and better, and user and kernel, differ as orange and blue do, which nearly all can see. */
static const struct look looks[INK_COUNT] = {
	[INK_PLAIN] = UNCOLOURED(A_NORMAL),
	[INK_DIM] = UNCOLOURED(A_DIM),
	[INK_STRONG] = UNCOLOURED(A_BOLD),
	[INK_HOT] = { A_BOLD, A_BOLD, { COLOR_RED, OWN }, { COLOR_RED, OWN } },
	[INK_WARM] = { A_NORMAL, A_NORMAL, { COLOR_YELLOW, OWN }, { COLOR_YELLOW, OWN } },
	[INK_WORSE] = { A_NORMAL, A_NORMAL, { COLOR_RED, OWN }, { 202, OWN } },
	[INK_BETTER] = { A_NORMAL, A_NORMAL, { COLOR_CYAN, OWN }, { 33, OWN } },
	[INK_TAB] = UNCOLOURED(A_REVERSE | A_BOLD),
	[INK_CURSOR] = { A_NORMAL, A_REVERSE, { COLOR_BLACK, COLOR_CYAN }, { 16, 116 } },
	[INK_MATCH] = { A_UNDERLINE, A_UNDERLINE, { COLOR_BLACK, COLOR_YELLOW }, { 16, 227 } },
	[INK_KEY] = { A_BOLD, A_BOLD, { COLOR_CYAN, OWN }, { COLOR_CYAN, OWN } },
	[INK_LIVE] = { A_BOLD, A_REVERSE, { COLOR_WHITE, COLOR_RED }, { 231, 160 } },
	[INK_METER] = { A_NORMAL, A_NORMAL, { COLOR_BLUE, OWN }, { 67, OWN } },
	[INK_FLAME_OUTSIDE] = { A_NORMAL, A_DIM, { COLOR_BLACK, COLOR_WHITE }, { 16, 248 } },
	[INK_FLAME_USER] = FLAME(COLOR_YELLOW, 209),
	FLAME(COLOR_YELLOW, 214),
	FLAME(COLOR_YELLOW, 215),
	FLAME(COLOR_YELLOW, 221),
	[INK_FLAME_INLINED] = FLAME(COLOR_GREEN, 187),
	FLAME(COLOR_GREEN, 223),
	FLAME(COLOR_GREEN, 229),
	FLAME(COLOR_GREEN, 230),
	[INK_FLAME_KERNEL] = FLAME(COLOR_CYAN, 75),
	FLAME(COLOR_CYAN, 110),
	FLAME(COLOR_CYAN, 111),
	FLAME(COLOR_CYAN, 117),
	[INK_FLAME_CURSOR] = { A_BOLD, A_REVERSE, { COLOR_WHITE, COLOR_BLUE }, { 231, 19 } },
	[INK_FLAME_MATCH] = { A_UNDERLINE,
			      A_UNDERLINE,
			      { COLOR_WHITE, COLOR_MAGENTA },
			      { 231, 127 } },
};

/* Curses itself sees to SIGTSTP and SIGWINCH. */
static const int fatal_signals[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGILL,	 SIGTRAP,
				     SIGABRT, SIGBUS,  SIGFPE,	SIGUSR1, SIGSEGV,
				     SIGUSR2, SIGALRM, SIGTERM, SIGXCPU, SIGSYS };

struct screen {
	FILE *terminal;
	SCREEN *curses;
	const struct glyphs *glyphs;
	bool has_colour;
	struct sigaction earlier[ARRAY_SIZE(fatal_signals)];
};

/* All that a signal handler needs to give the terminal back, as it may not call curses. */
static struct {
	int fd;
	struct termios modes;
	char sequence[256];
	char stack[64 << 10]; /* the usual one may be what overflowed */
} rescue;

static void rescue_terminal(int number)
{
	/* From the background, the terminal is someone else's, and touching it would stop us. */
	pid_t foreground = tcgetpgrp(rescue.fd);

	if ((foreground < 0 || foreground == getpgrp()) &&
	    write(rescue.fd, rescue.sequence, strlen(rescue.sequence)) >= 0)
		tcsetattr(rescue.fd, TCSANOW, &rescue.modes);
	raise(number);
}

static void prepare_rescue(void)
{
	static const char *const capabilities[] = { "sgr0", "cnorm", "rmkx", "rmcup" };
	size_t length = 0;

	for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++) {
		const char *text = tigetstr(capabilities[i]) ?: "";
		size_t size = strlen(text);

		/* "$<" asks for a delay, which only curses can make. */
		if (!strstr(text, "$<") && length + size < sizeof(rescue.sequence)) {
			memcpy(rescue.sequence + length, text, size + 1);
			length += size;
		}
	}
}

static void catch_fatal_signals(struct screen *screen)
{
	struct sigaction action = { .sa_handler = rescue_terminal,
				    .sa_flags = SA_RESETHAND | SA_ONSTACK };

	sigaltstack(&(stack_t){ .ss_sp = rescue.stack, .ss_size = sizeof(rescue.stack) }, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
		sigaction(fatal_signals[i], NULL, &screen->earlier[i]);
		if (screen->earlier[i].sa_handler == SIG_DFL)
			sigaction(fatal_signals[i], &action, NULL);
	}
}

static void define_colours(void)
{
	for (int ink = 0; ink < INK_COUNT; ink++) {
		struct colours colours = COLORS >= 256 ? looks[ink].of_256 : looks[ink].of_8;

		init_pair(ink + 1, colours.text, colours.ground);
	}
}

static int start_curses(struct screen *screen, struct error *err)
{
	struct text_style style = text_style_of(screen->terminal);

	/* The user's own locale may not be installed. Exported sizes would outlast a resize. */
	screen->glyphs = style.glyphs == &unicode_glyphs && setlocale(LC_CTYPE, "C.UTF-8")
				 ? &unicode_glyphs
				 : &ascii_glyphs;
	unsetenv("COLUMNS");
	unsetenv("LINES");
	screen->curses = newterm(NULL, screen->terminal, screen->terminal);
	if (!screen->curses || !tigetstr("cup"))
		return error_set(err, "--tui cannot draw on a terminal of type '%s'; set TERM",
				 getenv("TERM") ?: "");

	prepare_rescue();
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	typeahead(-1);
	set_escdelay(ESCAPE_WAIT_MS);
	screen->has_colour = style.has_colour && has_colors() && start_color() == OK &&
			     COLOR_PAIRS > INK_COUNT && use_default_colors() == OK;
	if (screen->has_colour)
		define_colours();
	return 0;
}

int screen_open(int fd, struct screen **out, struct error *err)
{
	/* In the background, this waits for the shell to leave the terminal as we should. */
	tcdrain(fd);

	FILE *terminal = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r+");
	if (!terminal)
		return error_from_errno(err, "cannot use the terminal");

	struct screen *screen = NEW(struct screen);
	screen->terminal = terminal;
	rescue.fd = fileno(terminal);
	tcgetattr(rescue.fd, &rescue.modes);
	catch_fatal_signals(screen);
	if (start_curses(screen, err) < 0) {
		screen_free(screen);
		return -1;
	}
	*out = screen;
	return 0;
}

void screen_free(struct screen *screen)
{
	if (!screen)
		return;
	if (screen->curses) {
		/* A terminal with only one screen would print what follows over the last line. */
		move(LINES - 1, 0);
		clrtoeol();
		refresh();
		endwin();
		delscreen(screen->curses);

		/* Curses leaves its handlers behind. */
		signal(SIGTSTP, SIG_DFL);
		signal(SIGWINCH, SIG_DFL);
	}
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &screen->earlier[i], NULL);
	fclose(screen->terminal);
	free(screen);
}

int screen_key(const struct screen *screen)
{
	struct pollfd terminal = { .fd = fileno(screen->terminal) };
	int key = getch();

	if (key != ERR)
		return key == KEY_RESIZE ? SCREEN_RESIZED : key;
	return poll(&terminal, 1, 0) > 0 ? SCREEN_GONE : SCREEN_NO_KEY;
}

size_t screen_width(UNUSED const struct screen *screen)
{
	return COLS;
}

size_t screen_height(UNUSED const struct screen *screen)
{
	return LINES;
}

const struct glyphs *screen_glyphs(const struct screen *screen)
{
	return screen->glyphs;
}

bool screen_has_colour(const struct screen *screen)
{
	return screen->has_colour;
}

struct brush screen_line(const struct screen *screen, size_t y)
{
	return (struct brush){ screen, y, 0, y < screen_height(screen) ? screen_width(screen) : 0 };
}

/* Gives each column of other characters a '?', so that a layout still holds. None is shorter. */
static void reduce_to_ascii(char *text)
{
	char *out = text;

	while (*text) {
		size_t size = 0;

		while ((uint8_t)text[size] >= 0x80)
			size++;
		if (!size) {
			*out++ = *text++;
			continue;
		}

		char after = TAKE_LEAVING(text[size], '\0');
		size_t width = text_width(text);
		out = (char *)memset(out, '?', width) + width;
		text += size;
		*text = after;
	}
	*out = '\0';
}

static void choose_ink(const struct screen *screen, int ink)
{
	if (screen->has_colour)
		attrset(looks[ink].attributes | COLOR_PAIR(ink + 1));
	else
		attrset(looks[ink].without_colour);
}

void brush_write(struct brush *brush, const char *text, int ink)
{
	size_t size = text_fitting_bytes(text, brush_room(brush));
	AUTO_FREE char *fitting = memory_copy(text, size + 1);

	fitting[size] = '\0';
	if (brush->screen->glyphs == &ascii_glyphs)
		reduce_to_ascii(fitting);
	choose_ink(brush->screen, ink);
	if (brush_room(brush))
		mvaddstr(brush->y, brush->x, fitting);
	brush->x += text_width(fitting);
}

void brush_fill(struct brush *brush, int ink)
{
	choose_ink(brush->screen, ink);
	for (; brush->x < brush->end_x; brush->x++)
		mvaddch(brush->y, brush->x, ' ');
}

void screen_erase(UNUSED const struct screen *screen)
{
	erase();
}

void screen_flush(UNUSED const struct screen *screen)
{
	refresh();
}

void screen_distrust(UNUSED const struct screen *screen)
{
	clearok(curscr, true);
}
