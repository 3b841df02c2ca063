#ifndef FDL_DEVICE_CHOICE_H
#define FDL_DEVICE_CHOICE_H

#include <stdbool.h>

/* The device that the run's options ask for. The first operator that uses a device opens it, and
 * sets `renderer` and `chosen`. */
typedef struct fdl_device_choice {
    const char *name;   /* may be NULL; valid only until the operators have started */
    void *queue;        /* the trainer's OpenCL queue, or NULL; only src/device/ uses it */
    bool keeps_batches; /* batches stay on the device, and are not copied to the host */
    struct fdl_renderer *renderer;
    const char *chosen; /* the name of the opened device; NULL for the host */
} fdl_device_choice;

#endif
