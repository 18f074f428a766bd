/*
 * Floating-point work in loops that integers control. Per call of pull(), its loop makes 12 trips;
 * per call of dot(), its loop makes 8.
 * Usage: nbody [SECONDS]
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
	BODIES = 12,
	SIDE = 8
};

struct body {
	double position[3], velocity[3], mass;
};

static struct body bodies[BODIES];
static double left[SIDE][SIDE], right[SIDE][SIDE], product[SIDE][SIDE];

__attribute__((noipa)) static void pull(struct body *body, int count)
{
	for (const struct body *other = bodies; other < bodies + count; other++) {
		double x = other->position[0] - body->position[0];
		double y = other->position[1] - body->position[1];
		double z = other->position[2] - body->position[2];
		double square = x * x + y * y + z * z + 0.01;
		double force = 1e-6 * other->mass / (square * sqrt(square));

		body->velocity[0] += x * force;
		body->velocity[1] += y * force;
		body->velocity[2] += z * force;
	}
}

__attribute__((noipa)) static double dot(int row, int column, int count)
{
	double sum = 0;

	for (int i = 0; i < count; i++)
		sum += left[row][i] * right[i][column];
	return sum;
}

static void advance(void)
{
	for (int i = 0; i < BODIES; i++)
		pull(&bodies[i], BODIES);
	for (int i = 0; i < BODIES * 3; i++)
		bodies[i / 3].position[i % 3] += 1e-3 * bodies[i / 3].velocity[i % 3];
	for (int i = 0; i < SIDE * SIDE; i++)
		product[i / SIDE][i % SIDE] = dot(i / SIDE, i % SIDE, SIDE);
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 2;

	for (int i = 0; i < BODIES; i++)
		bodies[i] = (struct body){ { i, i % 3, i % 5 }, { 0, 0, 0 }, 1 + i };
	for (int i = 0; i < SIDE * SIDE; i++)
		left[i / SIDE][i % SIDE] = right[i % SIDE][i / SIDE] = i;
	while ((double)clock() < seconds * CLOCKS_PER_SEC)
		for (int i = 0; i < 1000; i++)
			advance();
	printf("%g %g\n", bodies[0].position[0], product[1][2]);
	return 0;
}
