#include "formats/protobuf.h"

#include <stdbool.h>

#include "core/error.h"

typedef struct arena_allocator {
    fdl_arena *arena;
    bool failed;
} arena_allocator;

static void *allocate(void *context, size_t size)
{
    arena_allocator *self = context;
    char *memory = fdl_arena_alloc(self->arena, size + 1);
    if (memory)
        memory[size] = '\0';
    self->failed |= !memory;
    return memory;
}

static void free_nothing(void *context, void *memory)
{
}

fdl_status fdl_protobuf_parse(const ProtobufCMessageDescriptor *type, const char *what,
                              fdl_string bytes, fdl_arena *arena, void **message, fdl_error *error)
{
    arena_allocator memory = {arena};
    ProtobufCAllocator allocator = {allocate, free_nothing, &memory};
    *message = protobuf_c_message_unpack(type, &allocator, bytes.size, (const uint8_t *)bytes.data);
    if (memory.failed)
        return fdl_fail_memory(error);
    return *message ? FDL_OK : fdl_fail(error, FDL_ERROR_DATA, "it is not %s", what);
}
