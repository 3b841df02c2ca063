/* The functions of libarchive that Feedline calls. The library is loaded on first use. */
#ifndef FDL_IO_LIBARCHIVE_H
#define FDL_IO_LIBARCHIVE_H

#include "core/library.h"

#if FDL_WITH_ARCHIVE
#include <archive.h>
#include <archive_entry.h>

/* clang-format off */
#define FDL_LIBARCHIVE_FUNCTIONS(F) \
    F(archive_entry_filetype) F(archive_entry_hardlink) F(archive_entry_pathname) \
    F(archive_entry_size) F(archive_entry_sparse_count) F(archive_error_string) \
    F(archive_filter_bytes) F(archive_read_data) F(archive_read_free) F(archive_read_new) \
    F(archive_read_next_header) F(archive_read_open_fd) F(archive_read_set_options) \
    F(archive_read_support_filter_bzip2) F(archive_read_support_filter_xz) \
    F(archive_read_support_filter_zstd) F(archive_read_support_format_empty) \
    F(archive_read_support_format_raw) F(archive_read_support_format_tar)
/* clang-format on */
FDL_LIBRARY(fdl_libarchive, FDL_LIBARCHIVE_FILE, FDL_LIBARCHIVE_FUNCTIONS);
#endif

#endif
