/* Passing any device off as a GPU, so that auto takes it. Link with --wrap=clGetDeviceInfo. */
#ifndef FDL_TESTS_POSING_H
#define FDL_TESTS_POSING_H

/* For the rest of the test. Skips it if there is no device. */
void pose_as_gpu(void);

#endif
