#include "support/arrow.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base.h"

/* The private data of all three structs. Children have none, since only a root may be released. */
typedef struct holding {
    arrow_producer *producer;
    const arrow_node *table;
    int64_t calls, row;
    int block_count;
    void *blocks[512];
} holding;

static holding *hold(arrow_producer *producer)
{
    holding *self = calloc(1, sizeof *self);
    self->producer = producer;
    producer->held++;
    producer->most_held = FDL_MAX(producer->most_held, producer->held);
    return self;
}

static void *allocate(holding *self, size_t size)
{
    if (self->block_count == FDL_LENGTH(self->blocks))
        abort();
    return self->blocks[self->block_count++] = calloc(1, FDL_MAX(size, 1));
}

static void let_go(void **private_data)
{
    holding *self = *private_data;
    ck_assert_msg(self != NULL, "a child was released, or something twice");
    self->producer->held--;
    while (self->block_count > 0)
        free(self->blocks[--self->block_count]);
    free(self);
    *private_data = NULL;
}

static void release_schema(struct ArrowSchema *schema)
{
    let_go(&schema->private_data);
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array)
{
    let_go(&array->private_data);
    array->release = NULL;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    let_go(&stream->private_data);
    stream->release = NULL;
}

static int64_t count_children(const arrow_node *node)
{
    int64_t count = 0;
    while (node->children && node->children[count].format)
        count++;
    return count;
}

static const char *copy_text(holding *self, const char *text)
{
    return text ? memcpy(allocate(self, strlen(text) + 1), text, strlen(text) + 1) : NULL;
}

static const char *encode_metadata(holding *self, const char *const texts[4])
{
    const int32_t pairs = !!texts[0] + !!texts[2];
    char *start = allocate(self, 1024), *end = mempcpy(start, &pairs, sizeof pairs);
    for (int i = 0; i < 4 && texts[i]; i++) {
        const int32_t size = (int32_t)strlen(texts[i]);
        end = mempcpy(mempcpy(end, &size, sizeof size), texts[i], (size_t)size);
    }
    return pairs > 0 ? start : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the table */
static struct ArrowSchema *export_schema(holding *self, const arrow_node *node)
{
    struct ArrowSchema *schema = allocate(self, sizeof *schema);
    *schema = (struct ArrowSchema){copy_text(self, node->format), copy_text(self, node->name),
                                   encode_metadata(self, node->metadata),
                                   .n_children = count_children(node), .release = release_schema};
    schema->children = allocate(self, (size_t)schema->n_children * sizeof(void *));
    for (int64_t i = 0; i < schema->n_children; i++)
        schema->children[i] = export_schema(self, &node->children[i]);
    schema->dictionary = node->dictionary ? export_schema(self, node->dictionary) : NULL;
    return schema;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the table */
static struct ArrowArray *export_array(holding *self, const arrow_node *node)
{
    struct ArrowArray *array = allocate(self, sizeof *array);
    *array = (struct ArrowArray){.length = node->length,
                                 .null_count = node->nulls ? -1 : 0,
                                 .offset = node->offset,
                                 .n_buffers = 1,
                                 .n_children = count_children(node),
                                 .buffers = allocate(self, 4 * sizeof(void *)),
                                 .release = release_array};
    if (node->nulls)
        array->buffers[0] = memset(allocate(self, 1), ~node->nulls, 1);
    for (const struct arrow_buffer *buffer = node->buffers;
         buffer < node->buffers + 3 && buffer->data; buffer++) {
        char *copy = allocate(self, (size_t)node->shift + buffer->size);
        array->buffers[array->n_buffers++] = memcpy(copy + node->shift, buffer->data, buffer->size);
    }
    array->children = allocate(self, (size_t)array->n_children * sizeof(void *));
    for (int64_t i = 0; i < array->n_children; i++)
        array->children[i] = export_array(self, &node->children[i]);
    array->dictionary = node->dictionary ? export_array(self, node->dictionary) : NULL;
    return array;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    const holding *self = stream->private_data;
    if (self->producer->fault == LACKS_SCHEMA)
        return EIO;
    holding *own = hold(self->producer);
    *out = *export_schema(own, self->table);
    out->private_data = own;
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    holding *self = stream->private_data;
    arrow_producer *producer = self->producer;
    const bool empty = self->calls++ % 2 == 0;
    const int64_t left = self->table->length - self->row;
    if (producer->fault == BREAKS_OFF && self->row > 0)
        return EIO;
    out->release = NULL;
    if (!empty && left == 0)
        return 0;
    holding *own = hold(producer);
    *out = *export_array(own, producer->given ? producer->given : self->table);
    out->private_data = own;
    out->offset += self->row;
    out->length = empty ? 0 : producer->batch_rows ? FDL_MIN(producer->batch_rows, left) : left;
    self->row += out->length;
    if (!empty && out->n_children > 0)
        producer->first_buffer = out->children[0]->buffers[1];
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    return "the disk is on fire";
}

static fdl_status open_stream(void *context, struct ArrowArrayStream *stream, fdl_error *error)
{
    arrow_producer *producer = context;
    const bool again = producer->opens++ > 0;
    if (again && producer->fault == OPENS_ONCE)
        return fdl_fail(error, FDL_ERROR_DATA, "the reader is used up");
    holding *self = hold(producer);
    self->table = again && producer->later ? producer->later : producer->table;
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, self};
    return FDL_OK;
}

static fdl_status open_fields(void *context, const char *const *names, int count,
                              struct ArrowArrayStream *stream, fdl_error *error)
{
    arrow_producer *producer = context;
    for (int i = 0, at = 0; i < count; i++)
        at += snprintf(producer->asked + at, sizeof producer->asked - (size_t)at, "%s ", names[i]);
    if (!producer->narrow->format)
        return FDL_END;
    holding *self = hold(producer);
    self->table = producer->narrow;
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, self};
    return FDL_OK;
}

void add_arrow(fdl_pipeline *pipeline, arrow_producer *producer, bool resident)
{
    const fdl_arrow_source source = {sizeof source, open_stream, producer, resident,
                                     .open_fields = producer->narrow ? open_fields : NULL};
    fdl_pipeline_add_arrow(pipeline, &source);
}

fdl_pipeline *arrow_pipeline(arrow_producer *producer, bool resident, const char *columns,
                             const char *operators)
{
    fdl_pipeline *pipeline = fdl_pipeline_new();
    add_arrow(pipeline, producer, resident);
    if (columns)
        fdl_pipeline_set(pipeline, "columns", columns);
    if (operators)
        fdl_pipeline_parse(pipeline, operators);
    return pipeline;
}
