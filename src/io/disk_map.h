/* A map from 128-bit keys to small values, in the user's cache folder. It serves millions of
 * entries, for which a disk cache (disk_cache.h) would need as many files.
 *
 * Any number of threads and processes may share a map. The map uses no file lock, no sync and no
 * memory mapping. So a stopped process blocks nobody, and a full disk or a cut file raises no
 * signal. LMDB can promise neither. The price is that the map may lose any entry: to a crash, to
 * damage, or to two processes that write at the same moment. A checksum over key and value turns
 * each such loss into a miss.
 *
 * When the map is full, a new entry may only push out entries that nobody has used since this
 * process opened the map. So a new dataset replaces an old one, and a dataset that is larger than
 * the map keeps the part that it has.
 *
 * A key must be a hash of everything that its value depends on. Every function takes a NULL map,
 * which holds nothing. */
#ifndef FDL_IO_DISK_MAP_H
#define FDL_IO_DISK_MAP_H

#include <stdint.h>
#include <xxhash.h>

#include "core/arena.h"

typedef struct fdl_disk_map fdl_disk_map;

/* Opens or creates the map in a folder. Its files take at most `limit` bytes. A map that was made
 * with another limit is emptied. Returns NULL if the map cannot be used, for whatever reason. */
fdl_disk_map *fdl_disk_map_open(const char *folder, int64_t limit);

void fdl_disk_map_close(fdl_disk_map *map);

/* Returns a copy of the key's value in `scratch`. A miss returns NULL, and leaves `*size` as it is.
 */
void *fdl_disk_map_get(fdl_disk_map *map, XXH128_hash_t key, fdl_arena *scratch, size_t *size);

/* Adds an entry, or replaces its value. Returns false if the map did not take it. */
bool fdl_disk_map_put(fdl_disk_map *map, XXH128_hash_t key, const void *value, size_t size);

/* Whether the map would take a value of that size. A refusal may be a few seconds old. */
bool fdl_disk_map_has_space(fdl_disk_map *map, XXH128_hash_t key, size_t size);

#endif
