/*
 * A key-value server with a thread for each connection, and its clients, over loopback TCP on a
 * port that the kernel picks. Usage: server [REQUESTS_PER_CLIENT]
 */
#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	CLIENTS = 4,
	KEYS = 4096,
	MESSAGE_SIZE = 128
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *values[KEYS];
static struct sockaddr_in address = { .sin_family = AF_INET };
static int listener;
static long requests;

static void check(int is_fine, const char *what)
{
	if (!is_fine) {
		perror(what);
		exit(1);
	}
}

/* Stores the request's value under its key, and replies with the value that was there. */
static void exchange(char *message)
{
	char *value;
	unsigned long key = strtoul(message, &value, 10) % KEYS;

	value = strdup(value);
	pthread_mutex_lock(&lock);
	char *old = values[key];

	values[key] = value;
	pthread_mutex_unlock(&lock);
	snprintf(message, MESSAGE_SIZE, "was%s", old ?: " unset");
	free(old);
}

static void *serve(void *unused)
{
	char message[MESSAGE_SIZE];
	int fd = accept(listener, NULL, NULL);

	check(fd >= 0, "accept");
	while (recv(fd, message, sizeof(message), MSG_WAITALL) == sizeof(message)) {
		message[MESSAGE_SIZE - 1] = '\0';
		exchange(message);
		check(write(fd, message, sizeof(message)) == sizeof(message), "reply");
	}
	return unused;
}

static void *ask(void *unused)
{
	char message[MESSAGE_SIZE] = "";
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	check(!connect(fd, (struct sockaddr *)&address, sizeof(address)), "connect");
	for (long i = 0; i < requests; i++) {
		snprintf(message, sizeof(message), "%ld %g", i * 7919, i / 3.0);
		check(write(fd, message, sizeof(message)) == sizeof(message), "request");
		check(recv(fd, message, sizeof(message), MSG_WAITALL) == sizeof(message), "recv");
	}
	close(fd);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[2 * CLIENTS];
	socklen_t size = sizeof(address);

	requests = argc > 1 ? atol(argv[1]) : 40000;
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	listener = socket(AF_INET, SOCK_STREAM, 0);
	check(!bind(listener, (struct sockaddr *)&address, size) && !listen(listener, CLIENTS) &&
		      !getsockname(listener, (struct sockaddr *)&address, &size),
	      "listen");
	for (int i = 0; i < 2 * CLIENTS; i++)
		check(!pthread_create(&threads[i], NULL, i % 2 ? ask : serve, NULL), "thread");
	for (int i = 0; i < 2 * CLIENTS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
