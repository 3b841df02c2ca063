/* Prints the CPU's microseconds for each sample, over all threads, while batches stay on an OpenCL
 * device. bench/gpu runs it with idle_device.c.
 *
 *     host_cost YAML WORKERS UNTIMED_STEPS STEPS
 */
#include "take.h"

int main(int argc, char **argv)
{
    if (argc != 5) {
        fputs("usage: host_cost YAML WORKERS UNTIMED_STEPS STEPS\n", stderr);
        return 2;
    }
    fdl_iterator *iterator =
        open_endless(argv[1], (fdl_options){.workers = (int)strtol(argv[2], NULL, 10),
                                            .device = "opencl",
                                            .device_batches = true});
    take(iterator, strtol(argv[3], NULL, 10));
    const double start = cpu_microseconds();
    const int64_t samples = take(iterator, strtol(argv[4], NULL, 10));
    printf("%.3f\n", (cpu_microseconds() - start) / (double)samples);
    fdl_iterator_close(iterator);
    return 0;
}
