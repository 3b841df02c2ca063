/* Making and comparing pictures. */
#ifndef FDL_TESTS_IMAGE_PICTURES_H
#define FDL_TESTS_IMAGE_PICTURES_H

#include "image/kernels/kernels.h"
#include "image/view.h"

/* Lasts until the process ends, and is guarded at its exact size under AddressSanitizer. */
void *test_memory(size_t size);

int random_int(int low, int high);
fdl_rect random_rect(int width, int height);

/* Tests loop over this many instruction sets. */
#define TEST_ISAS (FDL_ISA_AVX512 + 1)

/* This instruction set, or the best that the CPU has if it lacks it. */
fdl_isa test_isa(int isa);
const fdl_kernels *test_kernels(int isa);

/* For a test that would otherwise compare plain C with itself. */
void skip_without_vector_code(void);

/* Often has gaps between its rows. Pixels and gaps hold a filler. */
fdl_view blank_picture(int width, int height, int channels, int depth);

/* Noise, with many values black or white, which strain a filter most. */
fdl_view random_picture(int width, int height, int channels, int depth);

/* `x` counts from the picture's left, also when it is mirrored. */
int value_at(const fdl_view *picture, int x, int y, int channel);
void set_value(const fdl_view *picture, int x, int y, int channel, int value);

/* Over all values. The two must have the same shape. */
int largest_difference(fdl_view a, fdl_view b);

/* For a view from blank_picture(). */
bool gaps_are_untouched(fdl_view picture);

#endif
