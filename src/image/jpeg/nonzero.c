#include "image/jpeg/nonzero.h"

#include <pthread.h>

#include "image/jpeg/frame.h"

static fdl_zigzag_sets sets;

static void make_sets(void)
{
    static const uint8_t zigzag[] = FDL_ZIGZAG;
    for (int i = 1; i < 64; i++) {
        for (uint64_t columns = 0; columns < 256; columns++)
            sets.of_row[zigzag[i] / 8][columns] |= (columns >> zigzag[i] % 8 & 1) << i;
    }
}

const fdl_zigzag_sets *fdl_zigzag_sets_get(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_sets);
    return &sets;
}
