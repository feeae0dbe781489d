/* The two measurements of exported.py that Python cannot take.
 *
 *     exported runs THREADS SECONDS    the median seconds of net_run
 *     exported process PROGRAM...      the seconds and the peak bytes of a program, from its start to its end
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "net.h"

#define MOST_RUNS 100000

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static int time_runs(int threads, double seconds) {
    static double times[MOST_RUNS];
    static net_input_0_t input[NET_INPUT_0_ELEMENTS];
    static net_output_0_t output[NET_OUTPUT_0_ELEMENTS];
    for (int i = 0; i < NET_INPUT_0_ELEMENTS; i++) input[i] = rand() % 128;
    net *model = net_create(threads);
    if (!model) return 1;
    int count = 0;
    for (double end = now() + seconds; count < 3 || (count < MOST_RUNS && now() < end); count++) {
        double start = now();
        if (net_run(model, (const void *[]){input}, (void *[]){output})) return 1;
        times[count] = now() - start;
    }
    net_destroy(model);
    qsort(times, count, sizeof *times, ascending);
    return printf("%g\n", times[count / 2]) < 0;
}

/* A process's peak starts from that of the one that forked it, which therefore must be small. */
static int time_process(char **command) {
    struct rusage usage;
    int status;
    double start = now();
    if (!vfork()) _exit(execv(command[0], command));
    wait3(&status, 0, &usage);
    printf("%g %ld\n", now() - start, usage.ru_maxrss * 1024);
    return status != 0;
}

int main(int argc, char **argv) {
    return strcmp(argv[1], "runs") == 0 ? time_runs(atoi(argv[2]), atof(argv[3])) : time_process(argv + 2);
}
