#include "core/random.h"

#include <Random123/philox.h>
#include <string.h>

#include "core/base.h"

uint64_t fdl_random_bits(fdl_random *random)
{
    const uint64_t word = random->drawn % FDL_LENGTH(random->block);
    if (word == 0) {
        const philox4x64_ctr_t counter = {
            {random->position, random->pass, random->drawn, random->salt}};
        const philox4x64_key_t key = {{random->key.seed, random->key.stream}};
        const philox4x64_ctr_t block = philox4x64(counter, key);
        memcpy(random->block, block.v, sizeof random->block);
    }
    random->drawn++;
    return random->block[word];
}
