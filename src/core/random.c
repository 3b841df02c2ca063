#include "core/random.h"

#include <Random123/philox.h>

void fdl_random_refill(fdl_random *random)
{
    const philox4x64_ctr_t counter = {
        {random->position, random->pass, random->drawn, random->salt}};
    const philox4x64_key_t key = {{random->key.seed, random->key.stream}};
    const philox4x64_ctr_t block = philox4x64(counter, key);
    /* Copied as a whole, the block would go through the stack and stall the CPU. */
    for (int i = 0; i < 4; i++)
        random->block[i] = block.v[i];
}
