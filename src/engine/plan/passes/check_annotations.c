/* Refuses a pipeline in which a column of masks or boxes would no longer match its image. That
 * happens if one geometric operator names the column and another does not, or if a random one
 * leaves out a decoded mask.
 *
 * A column is followed back through joins, and through operators that only convert it. The search
 * ends where the column got a geometry of its own: from the user's code, as a copy, or from a
 * geometric operator that took it for the image. */
#include <string.h>

#include "engine/plan/passes/passes.h"
#include "ops/image/annotations.h"
#include "ops/image/describe.h"

typedef enum role {
    UNNAMED,
    MASK,
    BOXES,
} role;

/* A column, and what the operator that is being checked takes it for. */
typedef struct checked_column {
    const char *name;
    role role;
    bool left_behind; /* it is unnamed, and the operator moves the column `image` at random */
} checked_column;

/* NULL unless `op` is a geometric operator, and `image` is its image. */
static const fdl_annotations *annotations_of(const fdl_operator *op, int image)
{
    return op->as_image && op->as_image->column == image ? op->as_image->annotations : NULL;
}

static bool lists(const fdl_list *list, int column)
{
    for (int i = 0; i < list->count; i++)
        if (list->columns[i] == column)
            return true;
    return false;
}

static role role_of(const fdl_annotations *named, int column)
{
    return lists(&named->masks, column) ? MASK : lists(&named->boxes, column) ? BOXES : UNNAMED;
}

static bool writes(const fdl_operator *op, int column)
{
    return column >= 0 && column < op->schema.id_count &&
           op->schema.fields[column].writer == op->id;
}

static bool decodes_mask(const fdl_operator *op, int column)
{
    return op->as_image && op->as_image->annotation_name && writes(op, column) &&
           fdl_column_holds_files(&op->inputs[0]->schema.fields[column].column);
}

static bool sets_geometry(const fdl_operator *op, int column)
{
    if (!writes(op, column))
        return false;
    return fdl_operator_is_users(op) || op->schema.fields[column].is_copy ||
           annotations_of(op, column);
}

/* A mask may be stored at the size that a fixed resize or crop gives, which each sample's size
 * then confirms. Boxes have no size to check. */
static fdl_status compare(const checked_column *column, const fdl_operator *earlier, role there,
                          fdl_error *error)
{
    if (column->role == UNNAMED && there != UNNAMED)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "%s moves column '%s' with the image, so name it in %s here too",
                        earlier->name, column->name, there == MASK ? "masks" : "boxes");
    const bool random = earlier->flags & FDL_RANDOM;
    if (there == UNNAMED && (column->role == BOXES || (column->role == MASK && random)))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "%s moves the image without column '%s', so name it in %s there too",
                        earlier->name, column->name, column->role == MASK ? "masks" : "boxes");
    return FDL_OK;
}

/* The id that a join's column has in one of its inputs, or -1. */
static int id_in_input(const fdl_operator *join, int input, int column)
{
    for (int position = 0; position < join->schema.count; position++)
        if (join->schema.ids[position] == column)
            return join->as_join->columns[input][position];
    return -1;
}

/* Compares with `op` and all operators that feed it the image. `id` is -1 in a branch without the
 * column. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static fdl_status follow(const checked_column *column, const fdl_operator *op, int image, int id,
                         fdl_error *error)
{
    for (; op->input_count > 0 && !op->as_join; op = op->inputs[0]) {
        if (sets_geometry(op, id))
            return FDL_OK;
        if (column->left_behind && decodes_mask(op, id))
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "it would move the image but not its mask; give `masks: %s`, or decode "
                            "the mask after this if it does not belong to the image",
                            column->name);
        const fdl_annotations *named = annotations_of(op, image);
        if (named)
            FDL_TRY(compare(column, op, role_of(named, id), error));
    }
    for (int i = 0; i < op->input_count; i++)
        FDL_TRY(follow(column, op->inputs[i], id_in_input(op, i, image), id_in_input(op, i, id),
                       error));
    return FDL_OK;
}

static fdl_status check_operator(const fdl_operator *op, fdl_error *error)
{
    const fdl_annotations *named = op->as_image->annotations;
    const bool moves_main_image =
        op->flags & FDL_RANDOM &&
        strcmp(fdl_operator_column(op, op->as_image->column)->name, "image") == 0;
    for (int position = 0; position < op->schema.count; position++) {
        const int id = op->schema.ids[position];
        const role here = role_of(named, id);
        const checked_column column = {op->schema.fields[id].column.name, here,
                                       here == UNNAMED && moves_main_image};
        FDL_TRY(follow(&column, op->inputs[0], op->as_image->column, id, error));
    }
    return FDL_OK;
}

static bool is_first_to_move(const fdl_operator *op)
{
    for (const fdl_operator *earlier = &op->run->operators[op->node.first]; earlier < op;
         earlier++) {
        if (earlier->as_image && earlier->as_image->annotations &&
            earlier->as_image->annotation_name)
            return false;
    }
    return true;
}

fdl_status fdl_check_annotations(fdl_plan *plan, fdl_error *error)
{
    for (int id = 0; id < plan->run.operator_count; id++) {
        const fdl_operator *op = &plan->run.operators[id];
        if (!op->as_image || !op->as_image->annotations)
            continue;
        if (check_operator(op, error) != FDL_OK)
            return fdl_operator_blame(op, FDL_ERROR_USAGE, error);
        if (op->as_image->annotation_name)
            op->as_image->planned.first_to_move = is_first_to_move(op);
    }
    return FDL_OK;
}
