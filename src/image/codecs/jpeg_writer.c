#include "image/codecs/jpeg_writer.h"

#include <jerror.h>
#include <setjmp.h>
#include <stdbool.h>

#include "core/error.h"

enum {
    MIN_GROWTH = 64 << 10,
};

typedef struct jpeg_writer {
    struct jpeg_compress_struct info;
    struct jpeg_error_mgr errors;
    struct jpeg_destination_mgr destination;
    struct jpeg_memory_mgr *own_memory; /* libjpeg's, which the caller's function may replace */
    fdl_arena *scratch;
    JOCTET *bytes;
    size_t capacity;
    jmp_buf on_failure;
} jpeg_writer;

static void on_error(j_common_ptr info)
{
    longjmp(((jpeg_writer *)info)->on_failure, 1);
}

static void ignore_message(j_common_ptr info)
{
}

static void do_nothing(j_compress_ptr info)
{
}

static void grow(jpeg_writer *self, size_t more)
{
    JOCTET *bytes = fdl_arena_alloc(self->scratch, self->capacity + more);
    if (!bytes) {
        self->errors.msg_code = JERR_OUT_OF_MEMORY;
        longjmp(self->on_failure, 1);
    }
    if (self->capacity > 0)
        memcpy(bytes, self->bytes, self->capacity);
    self->destination.next_output_byte = bytes + self->capacity;
    self->destination.free_in_buffer = more;
    self->bytes = bytes;
    self->capacity += more;
}

static boolean on_full_buffer(j_compress_ptr info)
{
    jpeg_writer *self = (jpeg_writer *)info;
    grow(self, self->capacity + MIN_GROWTH);
    return TRUE;
}

/* Returns false if libjpeg failed. */
static bool compress(jpeg_writer *self, fdl_jpeg_write_fn write, void *context,
                     size_t expected_size)
{
    if (setjmp(self->on_failure))
        return false;
    jpeg_create_compress(&self->info);
    self->own_memory = self->info.mem;
    self->info.dest = &self->destination;
    grow(self, expected_size + MIN_GROWTH);
    write(&self->info, context);
    return true;
}

fdl_status fdl_jpeg_write(fdl_jpeg_write_fn write, void *context, size_t expected_size,
                          fdl_arena *scratch, fdl_bytes *file, fdl_error *error)
{
    jpeg_writer self = {
        .destination = {.init_destination = do_nothing,
                        .empty_output_buffer = on_full_buffer,
                        .term_destination = do_nothing},
        .scratch = scratch,
    };
    self.info.err = jpeg_std_error(&self.errors);
    self.errors.error_exit = on_error;
    self.errors.output_message = ignore_message;

    fdl_status status = FDL_OK;
    *file = (fdl_bytes){0};
    if (compress(&self, write, context, expected_size)) {
        *file = (fdl_bytes){self.bytes, self.capacity - self.destination.free_in_buffer};
    } else if (self.errors.msg_code == JERR_OUT_OF_MEMORY) {
        status = fdl_fail_memory(error);
    } else {
        char text[JMSG_LENGTH_MAX];
        self.errors.format_message((j_common_ptr)&self.info, text);
        status = fdl_fail(error, FDL_ERROR_DATA, "cannot encode the JPEG: %s", text);
    }
    self.info.mem = self.own_memory;
    jpeg_destroy_compress(&self.info);
    return status;
}
