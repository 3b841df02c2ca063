#include "ops/image/annotation_names.h"

#include <string.h>

#include "core/words.h"

static const char *const mask_words[] = {"mask", "masks", NULL};
static const char *const shape_words[] = {
    "box",      "boxes",     "bbox",    "bboxes",   "bndbox",       "keypoint", "keypoints",
    "landmark", "landmarks", "polygon", "polygons", "segmentation", NULL,
};
static const char *const coordinate_words[] = {"x", "cx", "left", NULL};
static const char *const storage_words[] = {"path", "file", "filename", "rle", "json", NULL};

/* `mask_path` and `face_box` name annotations, but `landmark_id` and `box_office` do not. */
static bool is_stored_as_text(const char *name)
{
    const char *last = name, *rest = name;
    for (fdl_string word; fdl_word_next(&rest, &word);)
        last = word.data;
    return fdl_name_has_word(last, shape_words) || fdl_name_has_word(last, mask_words) ||
           fdl_name_has_word(name, storage_words);
}

static bool is_named_as_annotation(const fdl_column *column)
{
    const char *name = column->name;
    const bool is_shape = fdl_name_has_word(name, shape_words);
    if (fdl_dtype_is_string(column->dtype))
        return (is_shape || fdl_name_has_word(name, mask_words)) && is_stored_as_text(name);
    if (fdl_name_has_word(name, (const char *const[]){"xmin", NULL}))
        return true;
    if (column->ndim == 0)
        return is_shape && fdl_name_has_word(name, coordinate_words);
    /* An `attention_mask` has one dimension. */
    return is_shape || (column->ndim >= 2 && fdl_name_has_word(name, mask_words));
}

/* Whether the column is the first of four that hold a box between them. */
static bool starts_box(const fdl_schema *schema, const char *name)
{
    static const char *const boxes[][4] = {
        {"x1", "y1", "x2", "y2"},
        {"x0", "y0", "x1", "y1"},
        {"x", "y", "width", "height"},
        {"x", "y", "w", "h"},
        {"x_min", "y_min", "x_max", "y_max"},
        {"left", "top", "right", "bottom"},
        {"left", "top", "width", "height"},
    };
    for (size_t i = 0; i < sizeof boxes / sizeof *boxes; i++) {
        bool found = strcmp(name, boxes[i][0]) == 0;
        for (int k = 1; found && k < 4; k++)
            found = fdl_schema_find(schema, boxes[i][k]) >= 0;
        if (found)
            return true;
    }
    return false;
}

/* Whether the column is dropped before the user sees them. */
static bool is_dropped_later(const fdl_operator *op, int id)
{
    while (fdl_schema_has(op->planned.output, id)) {
        op = op->parent;
        if (!op || fdl_operator_is_users(op) || op->as_join)
            return false;
    }
    return true;
}

const char *fdl_delivered_annotation(const fdl_operator *op)
{
    if (op->batched || (op->parent && !op->parent->batched && !fdl_operator_is_users(op->parent)))
        return NULL;
    for (int i = 0; i < op->schema.count; i++) {
        const fdl_column *column = &fdl_schema_at(&op->schema, i)->column;
        if ((is_named_as_annotation(column) || starts_box(&op->schema, column->name)) &&
            !is_dropped_later(op, op->schema.ids[i]))
            return column->name;
    }
    return NULL;
}
