/* The part of decode_image that leaves a JPEG to a device, and takes it back if the device cannot
 * decode it.
 *
 * A JPEG that goes to the device without a seek index is *unchecked*: nobody knows yet whether it
 * is damaged. The device reports that with its batch, as the JPEG's *verdict*. Only libjpeg-turbo
 * decides that such a file is bad. */
#ifndef FDL_OPS_IMAGE_DEVICE_DECODE_H
#define FDL_OPS_IMAGE_DEVICE_DECODE_H

#include "ops/image/chain.h"
#include "ops/image/device_entry.h"

/* The counters of decode_image. Those after the first four are used only with a device. */
enum {
    FDL_COUNT_DEPTH_CUT,
    FDL_COUNT_BY_INDEX,
    FDL_COUNT_INDEXED,
    FDL_COUNT_RECODED,
    FDL_COUNT_FOUND,
    FDL_COUNT_ON_HOST,
};

/* `decoder` has read the header of the file in `value`. Starts the chain's recipe with the JPEG. If
 * the CPU has to decode the file, this starts no recipe, and leaves `decoder` ready for that. */
fdl_status fdl_device_decode_start(fdl_sample *sample, const fdl_tensor *value,
                                   fdl_decoder *decoder, fdl_orientation orientation,
                                   fdl_chain *chain, fdl_error *error);

/* Whether the recipe holds an unchecked JPEG. This takes any recipe. */
bool fdl_device_decode_is_unchecked(const fdl_recipe *recipe);

/* Keeps the index that the device built for an unchecked JPEG, which then counts as checked. */
void fdl_device_decode_keep_index(const fdl_recipe *coded, fdl_bytes index);

/* Decodes a JPEG that came without an index with libjpeg-turbo, as its decoder would have without a
 * device. Gives a new recipe with the pixels and no steps, or else exactly that decoder's error.
 * With a NULL `decoded`, it only checks the file. */
fdl_status fdl_device_decode_on_host(const fdl_recipe *coded, fdl_pool *pool, fdl_recipe **decoded,
                                     fdl_error *error);

/* A failure of a decoder that has already run. */
typedef struct fdl_late_fault {
    const fdl_operator *decoder; /* NULL if there is no fault */
    fdl_ticket ticket;
    fdl_status status;
    fdl_error error;
} fdl_late_fault;

fdl_late_fault fdl_late_fault_of(const fdl_recipe *coded, fdl_status status,
                                 const fdl_error *error);

/* If the recipe holds an unchecked JPEG, checks it on the host. Of a sample's damaged files, the
 * one whose decoder runs first is left in `first`. */
void fdl_late_fault_check(const fdl_recipe *recipe, fdl_late_fault *first);

/* Sets the sample and the error as if the decoder had just failed. */
void fdl_late_fault_blame(const fdl_late_fault *fault, fdl_sample *sample, fdl_error *error);

/* For a sample on which an operator has just failed with `status`. If the sample has a damaged
 * JPEG, its decoder would have failed first, and so gets the blame. Returns the status that holds.
 */
fdl_status fdl_late_fault_take_over(fdl_sample *sample, fdl_status status, fdl_error *error);

#endif
