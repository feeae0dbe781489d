/* Runs an exported model on the job in the file "job", and writes "results". tests/support/devices.py has the layout.
   It declares the functions itself, so that it is compiled only once for all models. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct net net;
net *net_create(int threads);
net *net_init(void *memory, size_t bytes);
int net_run(net *, const void *const inputs[], void *const outputs[]);
const char *net_error_text(net *);
void net_destroy(net *);
__attribute__((weak)) size_t net_output_elements(net *, int output);
__attribute__((weak)) size_t net_output_size(net *, int output, int axis);

#define POISON 0xFF /* NaN in every float type. */

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>

/* Bytes that end just before a page that cannot be touched, or begin just after one. */
static void *guarded(size_t bytes, int at_end) {
    size_t page = sysconf(_SC_PAGESIZE), room = (bytes + page - 1) / page * page;
    char *block = (char *)mmap(0, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
    mprotect(block, room, PROT_READ | PROT_WRITE);
    return memset(at_end ? block + room - bytes : block, POISON, bytes);
}

/* A machine of eight cores, so that a small one can test any number of threads. */
int sched_getaffinity(pid_t process, size_t bytes, void *cores) {
    *(char *)memset(cores, 0, bytes) = 0xFF;
    return 0;
}
#else
static void *guarded(size_t bytes, int at_end) { return memset(malloc(bytes), POISON, bytes); }
#endif

static FILE *job;

static uint32_t next_number(void) {
    uint32_t number;
    if (!fread(&number, sizeof number, 1, job)) exit(3);
    return number;
}

int main(void) {
    job = fopen("job", "rb");
    FILE *results = fopen("results", "wb");
    uint32_t memory_bytes = next_number(), input_count = next_number(), count = input_count + next_number();
    uint32_t sizes[count];
    void *buffers[count];
    for (uint32_t i = 0; i < count; i++) sizes[i] = next_number();

    for (uint32_t contexts = next_number(); contexts; contexts--) {
        uint32_t threads = next_number(), at_end = contexts % 2;
        net *model = threads ? net_create(threads) : net_init(guarded(memory_bytes, 1), memory_bytes);
        if (!model) return 2;
        for (uint32_t i = 0; i < count; i++) buffers[i] = guarded(sizes[i], at_end);
        for (uint32_t runs = next_number(); runs; runs--) {
            for (uint32_t i = 0; i < input_count; i++)
                if (fread(buffers[i], 1, sizes[i], job) != sizes[i]) return 3;
            int error = net_run(model, (const void *const *)buffers, buffers + input_count);
            fprintf(results, "%s\n", error ? net_error_text(model) : "");
            for (uint32_t i = 0; i < count; i++) fwrite(buffers[i], 1, sizes[i], results);
            for (uint32_t i = 0; net_output_size && i < count - input_count; i++) {
                uint32_t shape[9] = {net_output_elements(model, i)};
                for (int axis = 0; axis < 8; axis++) shape[1 + axis] = net_output_size(model, i, axis);
                fwrite(shape, sizeof shape, 1, results);
            }
        }
        if (threads) net_destroy(model);
    }
    return fclose(results);
}
