/* Reads the `metadata.csv` or `metadata.jsonl` files of an image folder in Hugging Face's layout.
 *
 * Each row is a record. Its `file_name` is the image's path, relative to the folder of the metadata
 * file. A `label` column of text is turned into class numbers, as encode_label does. The other
 * columns are delivered unchanged. An internal csv or jsonl source reads the files. */
#ifndef FDL_OPS_SOURCES_IMAGE_FOLDER_METADATA_H
#define FDL_OPS_SOURCES_IMAGE_FOLDER_METADATA_H

#include "core/operator.h"
#include "io/folder.h"

typedef struct fdl_folder_metadata fdl_folder_metadata;

/* An fdl_name_filter that accepts the names of metadata files. */
bool fdl_folder_metadata_is_file(void *unused, const char *name);

/* Opens the metadata files in `folder` and its subfolders. Sets `*metadata` to NULL if the files do
 * not describe the images. It is also NULL if `classes` is given but the metadata has no labels,
 * because the classes must then be the folders. */
fdl_status fdl_folder_metadata_open(const char *folder, const fdl_list *classes, fdl_operator *op,
                                    fdl_folder_metadata **metadata, fdl_error *error);

/* Appends the path of each row's image to `paths`. A bad row gets an empty path. */
fdl_status fdl_folder_metadata_list(fdl_folder_metadata *metadata, fdl_names *paths,
                                    fdl_error *error);

bool fdl_folder_metadata_has_labels(const fdl_folder_metadata *metadata);

/* Counts the columns, other than `file_name`, whose first row holds a name that `filter`
 * accepts. */
int fdl_folder_metadata_count_file_columns(fdl_folder_metadata *metadata, fdl_name_filter filter,
                                           void *context);

/* Declares the metadata's columns on `op`, and assigns the class numbers. */
fdl_status fdl_folder_metadata_declare(fdl_folder_metadata *metadata, const fdl_list *classes,
                                       fdl_operator *op, fdl_error *error);

/* Hashes the metadata files, for the source's `hash_data`. */
fdl_status fdl_folder_metadata_hash(const fdl_folder_metadata *metadata, uint64_t *hash,
                                    fdl_error *error);

/* Writes the metadata's columns into the sample, or fails for a bad row. The calling operator's
 * `free_local` must be fdl_row_source_free_local(). */
fdl_status fdl_folder_metadata_read(const fdl_folder_metadata *metadata, fdl_sample *sample,
                                    fdl_error *error);

/* Implements the descriptor's `peek` for the metadata's columns. */
fdl_status fdl_folder_metadata_peek(fdl_folder_metadata *metadata, int64_t record, int column,
                                    void *value, fdl_error *error);

void fdl_folder_metadata_close(fdl_folder_metadata *metadata);

#endif
