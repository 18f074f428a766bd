#include "cli/session.h"

#include <inttypes.h>
#include <poll.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/engine.h"
#include "cli/exit_watch.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "cli/subject.h"
#include "process/procfs.h"
#include "segment/segment.h"
#include "segment/window.h"
#include "store/store.h"
#include "symbolize/code.h"
#include "symbolize/late_names.h"
#include "symbolize/locate.h"

#define MAX_WAIT_NS (100 * NS_PER_MS)

#define TRIM_INTERVAL_NS (3 * NS_PER_SECOND)

/* The live view closes a short segment at each refresh, and this is for when it is paused. */
#define MAX_RECENT_NS (1500 * NS_PER_MS)

/* What bounds our memory. Larger segments would name the same addresses less often. */
#ifndef MAX_SEGMENT_BYTES
#define MAX_SEGMENT_BYTES (12 << 20)
#endif

enum {
	SAMPLES_PER_BATCH = 128
};

struct session {
	const struct options *options;
	const struct object_search *search;
	struct child *child;
	struct record_config record_config;
	struct store_config store_config;

	struct object_set *objects;
	struct recorder *recorder;
	struct engine *engine;
	struct segment *segment; /* of the recording that is saved */
	struct late_names *late;
	struct store *store;
	struct profile *profile; /* the whole recording, once it has been read back */
	bool is_read_back;
	struct error read_error; /* why there is no profile even so */

	/* With --tui, the same samples also fill short segments, which the window shows. */
	struct segment *recent;
	uint64_t recent_from_ns;
	struct window *window;

	struct stop_signals signals;
	struct exit_watch exits;
	struct progress progress;

	bool is_sampling;
	uint64_t sample_from_ns, sample_to_ns; /* the latter is UINT64_MAX without -d */
	struct stop_signal stop;	       /* that ended the recording, if one did */
	bool target_has_exited;
	uint64_t trimmed_ns;
};

static bool has_exit_to_watch(const struct session *session)
{
	return session->child || session->record_config.pids || session->record_config.tids;
}

static int watch_exits(struct session *session, struct error *err)
{
	if (session->child)
		return exit_watch_add_process(&session->exits, child_pid(session->child), err);

	array_for_each(tid, session->record_config.tids)
		exit_watch_add_thread(&session->exits, *tid);
	array_for_each(id, session->record_config.pids) {
		pid_t pid = procfs_process_of(*id);

		if (pid && exit_watch_add_process(&session->exits, pid, err) < 0)
			return -1;
	}
	return 0;
}

static void open_segments(struct session *session)
{
	session->segment = segment_new(&(struct segment_settings){
		.detail = DETAIL_CODE,
		.with_types = options_need_types(session->options),
		.max_bytes = MAX_SEGMENT_BYTES,
		.late = session->late,
	});
	if (!session->options->tui)
		return;
	session->recent = segment_new(
		&(struct segment_settings){ .detail = DETAIL_LINES, .skips_slow_sources = true });
	session->window = window_new();
}

int session_open(const struct invocation *call, struct child *child, struct session **out,
		 struct error *err)
{
	const struct options *options = call->options;
	AUTO(session) *session = NEW(struct session);

	session->options = options;
	session->search = &call->search;
	session->child = child;
	session->trimmed_ns = clock_now_ns();
	session->record_config = options->record;
	if (child && !options_attach(options))
		session->record_config.launched_pid = child_pid(child);
	session->store_config = (struct store_config){
		.path = options_profile_path(options),
		.is_default_path = !options->save_path,
		.user = call->user,
	};
	session->signals = stop_signals_hold();
	if (session->signals.fd < 0)
		return error_from_errno(err, "cannot watch for signals");

	session->objects = object_set_new(&call->search);
	object_set_defer_downloads(session->objects, true);
	session->late = late_names_new(session->objects);
	open_segments(session);
	if (recorder_open(&session->record_config, session->objects, &session->recorder, err) < 0 ||
	    watch_exits(session, err) < 0 ||
	    store_open(&session->store_config, &session->store, err) < 0)
		return -1;
	session->engine = engine_new(recorder_source(session->recorder), session->objects);
	recorder_info(session->recorder)->command = subject_command(options);
	*out = TAKE(session);
	return 0;
}

/* Frees what only a running recording needs. */
static void free_machinery(struct session *session)
{
	segment_free(TAKE(session->segment));
	segment_free(TAKE(session->recent));
	engine_free(TAKE(session->engine));
	recorder_free(TAKE(session->recorder));
}

static void close_binaries(struct session *session)
{
	late_names_free(TAKE(session->late));
	object_set_free(TAKE(session->objects));
}

void session_free(struct session *session)
{
	if (!session)
		return;
	free_machinery(session);
	close_binaries(session);
	store_free(session->store);
	window_free(session->window);
	profile_free(session->profile);
	exit_watch_clear(&session->exits);
	stop_signals_release(&session->signals);
	free(session);
}

static void start_sampling(struct session *session)
{
	uint64_t duration_ns = session->options->duration_ns;

	recorder_start(session->recorder);
	session->is_sampling = true;
	session->sample_from_ns = recorder_info(session->recorder)->start_ns;
	session->sample_to_ns = duration_ns ? session->sample_from_ns + duration_ns : UINT64_MAX;
}

/* Between two samples no object is in use but through its owners. */
static void close_unowned_objects(struct session *session)
{
	for (struct object *object; (object = object_set_next_unowned(session->objects));) {
		segment_settle(session->segment, object);
		if (session->recent)
			segment_settle(session->recent, object);
		engine_forget(session->engine, object);
		if (!late_names_keep(session->late, object))
			object_set_close(session->objects, object);
	}
}

/* A backlog is taken in batches, so that its files are not all open at once. */
static void take_samples(struct session *session)
{
	size_t count = 0;

	for (const struct resolved_sample *sample; (sample = engine_next(session->engine));) {
		segment_add(session->segment, sample);
		if (session->recent)
			segment_add(session->recent, sample);
		if (++count % SAMPLES_PER_BATCH == 0)
			close_unowned_objects(session);
	}
}

static void close_segment(struct session *session, const struct capture_info *info)
{
	uint64_t start_ns = clock_now_ns();

	store_add(session->store, segment_close(session->segment, info));
	log_debug("closed and saved a full segment in %" PRIu64 " ms",
		  (clock_now_ns() - start_ns) / NS_PER_MS);
}

static void close_recent(struct session *session)
{
	window_add(session->window,
		   segment_close(session->recent, recorder_info(session->recorder)));
	session->recent_from_ns = clock_now_ns();
}

static void save_progress(struct session *session)
{
	const struct capture_info *info = recorder_info(session->recorder);

	if (segment_is_full(session->segment))
		close_segment(session, info);
	if (store_wait_ms(session->store) > 0)
		return;
	segment_describe(session->segment, info);
	store_flush(session->store, segment_profile(session->segment));
}

/* Closed objects and segments leave holes in the heap, which would else stay resident. */
static void trim_if_due(struct session *session)
{
	if (clock_now_ns() - session->trimmed_ns < TRIM_INTERVAL_NS)
		return;
	memory_trim();
	session->trimmed_ns = clock_now_ns();
}

static void announce(const struct options *options)
{
	AUTO_FREE char *subject = subject_name(options);

	if (options->duration_ns)
		log_note("recording %s for %g s", subject,
			 (double)options->duration_ns / NS_PER_SECOND);
	else
		log_note("recording %s; Ctrl-C stops", subject);
}

int session_start(struct session *session, struct error *err)
{
	const struct options *options = session->options;

	if (options->delay_ns)
		session->sample_from_ns = clock_now_ns() + options->delay_ns;
	else
		start_sampling(session);
	save_progress(session);
	if (session->child && child_release(session->child, err) < 0)
		return -1;

	if (!options->tui) {
		announce(options);
		session->progress = progress_begin(session->child);
	}
	return 0;
}

static void wait_for_work(const struct session *session, int wake_fd)
{
	struct pollfd fds[] = {
		{ recorder_fd(session->recorder), POLLIN, 0 },
		{ session->signals.fd, POLLIN, 0 },
		{ exit_watch_fd(&session->exits), POLLIN, 0 },
		{ wake_fd, POLLIN, 0 },
	};
	uint64_t now_ns = clock_now_ns();
	uint64_t next_ns = session->is_sampling ? session->sample_to_ns : session->sample_from_ns;
	uint64_t wait_ns = MIN(MAX(next_ns, now_ns) - now_ns, MAX_WAIT_NS);

	ppoll(fds, ARRAY_SIZE(fds), &(struct timespec){ .tv_nsec = wait_ns }, NULL);
}

static bool should_end(struct session *session)
{
	/* Ctrl-C may have killed the command already, which must not pass for its own end. */
	session->target_has_exited =
		has_exit_to_watch(session) && exit_watch_is_over(&session->exits);
	session->stop = stop_signals_take(&session->signals);
	return session->stop.number || session->target_has_exited ||
	       (session->is_sampling && clock_now_ns() >= session->sample_to_ns);
}

bool session_step(struct session *session, int wake_fd)
{
	wait_for_work(session, wake_fd);
	if (should_end(session))
		return false;
	if (!session->is_sampling && clock_now_ns() >= session->sample_from_ns)
		start_sampling(session);

	recorder_poll(session->recorder);
	take_samples(session);
	close_unowned_objects(session);
	save_progress(session);
	trim_if_due(session);
	if (session->recent && clock_now_ns() - session->recent_from_ns > MAX_RECENT_NS)
		close_recent(session);
	if (session->is_sampling)
		progress_update(&session->progress, clock_now_ns() - session->sample_from_ns,
				segment_total_samples(session->segment));
	return true;
}

static void end_command(const struct session *session)
{
	struct stop_signal stop = session->stop;

	if (session->child && !session->target_has_exited)
		child_interrupt(session->child, stop.is_from_terminal ? 0 : stop.number ?: SIGTERM);
}

/* A failure leaves the saved file as it was, which lacks only those names. */
static void add_late_names(struct session *session)
{
	struct error err;

	if (session_read_back(session, &err) < 0 ||
	    late_names_apply(session->late, &session->profile, &err) < 0 ||
	    store_replace(session->store, session->profile, &err) < 0) {
		log_note("the names that came late are not saved: %s", err.message);
		session->read_error = err;
	}
}

/* Everything else is freed first where it can be, since writing takes memory too. */
static int save_last(struct session *session, struct profile *last, struct error *err)
{
	free_machinery(session);

	bool has_late_names = late_names_gather(session->late);
	if (!has_late_names)
		close_binaries(session);

	int result = store_finish(session->store, last, err);
	if (has_late_names)
		add_late_names(session);
	close_binaries(session);
	return result;
}

int session_finish(struct session *session, struct error *err)
{
	struct capture_info *info = recorder_info(session->recorder);

	progress_erase(&session->progress);
	recorder_stop(session->recorder);
	info->ran_to_end = session->record_config.launched_pid && session->target_has_exited &&
			   !session->stop.number && !session->options->delay_ns;
	end_command(session);

	object_set_defer_downloads(session->objects, false);
	take_samples(session);
	uint64_t count = segment_total_samples(session->segment);
	int result = save_last(session, segment_close(session->segment, info), err);
	if (!session->stop.number)
		session->stop = stop_signals_take(&session->signals);
	stop_signals_release(&session->signals);

	if (session_is_saved(session))
		log_note("saved %" PRIu64 " sample%s to %s", count, text_plural(count),
			 session->store_config.path);
	else if (!count)
		log_note("there were no samples, so nothing was saved");
	return result;
}

int session_read_back(struct session *session, struct error *err)
{
	if (!session->is_read_back)
		store_read_back(session->store, &session->profile, &session->read_error);
	session->is_read_back = true;
	if (session->profile)
		return 0;
	*err = session->read_error;
	return -1;
}

struct profile *session_profile(const struct session *session)
{
	return session->profile;
}

struct profile *session_recent(const struct session *session)
{
	return window_profile(session->window);
}

void session_update_recent(struct session *session, uint64_t span_ns)
{
	close_recent(session);
	window_update(session->window, span_ns);
}

void session_fetch_recent_code(struct session *session, const char *function)
{
	struct profile *profile = session_recent(session);
	AUTO_FREE struct object **binaries = locate_open_binaries(profile, session->objects);

	code_fetch_from(profile, binaries, session->search, function);
}

bool session_was_signalled(const struct session *session)
{
	return session->stop.number;
}

bool session_is_saved(const struct session *session)
{
	return store_is_saved(session->store);
}
