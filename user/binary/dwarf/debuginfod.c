#include "binary/dwarf/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include "base/clock.h"
#include "base/library.h"
#include "base/log.h"

#define MAX_SILENCE_NS (5 * NS_PER_SECOND)
#define MAX_TOTAL_NS (60 * NS_PER_SECOND)

struct debuginfod_session {
	void *library;
	debuginfod_client *client;
	uint64_t spent_ns; /* on earlier requests */

	uint64_t began_ns, progressed_ns;
	long received;
	bool is_late;
};

/* The library calls this at least once a second, and gives up if it returns true. */
static int check_time(debuginfod_client *client, long received, long total)
{
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY | RTLD_NOLOAD);
	struct debuginfod_session *session =
		LIBRARY_CALL(library, debuginfod_get_user_data, client);
	uint64_t now_ns = clock_now_ns();

	dlclose(library);
	if (total > 0 && received != session->received) {
		session->received = received;
		session->progressed_ns = now_ns;
	}
	session->is_late = now_ns - session->progressed_ns > MAX_SILENCE_NS ||
			   session->spent_ns + (now_ns - session->began_ns) > MAX_TOTAL_NS;
	return session->is_late;
}

bool debuginfod_is_wanted(void)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);

	return urls && *urls;
}

static struct debuginfod_session *session_start(void)
{
	if (!debuginfod_is_wanted())
		return NULL;

	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY | RTLD_NODELETE);
	debuginfod_client *client = library ? LIBRARY_CALL(library, debuginfod_begin) : NULL;
	if (!client) {
		log_note("ignoring DEBUGINFOD_URLS: cannot load " DEBUGINFOD_SONAME);
		return NULL;
	}

	struct debuginfod_session *session = NEW(struct debuginfod_session);
	session->library = library;
	session->client = client;
	LIBRARY_CALL(library, debuginfod_set_user_data, client, session);
	LIBRARY_CALL(library, debuginfod_set_progressfn, client, check_time);
	return session;
}

int debuginfod_fetch(struct debuginfod *servers, const struct build_id *id)
{
	if (servers->is_off || !id->size)
		return -1;

	struct debuginfod_session *session = servers->session ?: session_start();
	servers->session = session;
	servers->is_off = !session;
	if (!session)
		return -1;

	session->began_ns = session->progressed_ns = clock_now_ns();
	int fd = LIBRARY_CALL(session->library, debuginfod_find_debuginfo, session->client,
			      id->bytes, id->size, NULL);
	session->spent_ns += clock_now_ns() - session->began_ns;
	if (session->is_late) {
		log_note("the servers in DEBUGINFOD_URLS are too slow; going on without them");
		servers->is_off = true;
	}
	return MAX(fd, -1);
}

void debuginfod_clear(struct debuginfod *servers)
{
	struct debuginfod_session *session = TAKE(servers->session);

	if (!session)
		return;
	LIBRARY_CALL(session->library, debuginfod_end, session->client);
	dlclose(session->library);
	free(session);
}
