/* The `metadata.csv` or `metadata.jsonl` files of an image folder, as Hugging Face lays one out.
 *
 * Each row is a record. Its `file_name` is the image's path from the metadata file's own folder.
 * A `label` of text is numbered as encode_label does, and the other columns are delivered as they
 * are. The files are read by a private csv or jsonl source. */
#ifndef FDL_OPS_SOURCES_IMAGE_FOLDER_METADATA_H
#define FDL_OPS_SOURCES_IMAGE_FOLDER_METADATA_H

#include "core/operator.h"
#include "io/folder.h"

typedef struct fdl_folder_metadata fdl_folder_metadata;

/* An fdl_name_filter for such files. */
bool fdl_folder_metadata_is_file(void *unused, const char *name);

/* Opens those in and below `folder`. Gives NULL if they say nothing about the images, or if there
 * are `classes` but no labels to number, since those classes can only be the folders. */
fdl_status fdl_folder_metadata_open(const char *folder, const fdl_list *classes, fdl_operator *op,
                                    fdl_folder_metadata **metadata, fdl_error *error);

/* Appends the path of each row's image, which is empty for a bad row. */
fdl_status fdl_folder_metadata_list(fdl_folder_metadata *metadata, fdl_names *paths,
                                    fdl_error *error);

bool fdl_folder_metadata_has_labels(const fdl_folder_metadata *metadata);

/* How many columns besides `file_name` name files that pass the filter, going by the first row. */
int fdl_folder_metadata_count_file_columns(fdl_folder_metadata *metadata, fdl_name_filter filter,
                                           void *context);

/* Declares the columns on `op`, and numbers the classes. */
fdl_status fdl_folder_metadata_declare(fdl_folder_metadata *metadata, const fdl_list *classes,
                                       fdl_operator *op, fdl_error *error);

/* As an operator's `hash_data`, for the metadata files. */
fdl_status fdl_folder_metadata_hash(const fdl_folder_metadata *metadata, uint64_t *hash,
                                    fdl_error *error);

/* Writes those columns, or fails for a bad row. The descriptor's `free_local` must be
 * fdl_row_source_free_local(). */
fdl_status fdl_folder_metadata_read(const fdl_folder_metadata *metadata, fdl_sample *sample,
                                    fdl_error *error);

/* As a descriptor's `peek`, for those columns. */
fdl_status fdl_folder_metadata_peek(fdl_folder_metadata *metadata, int64_t record, int column,
                                    void *value, fdl_error *error);

void fdl_folder_metadata_close(fdl_folder_metadata *metadata);

#endif
