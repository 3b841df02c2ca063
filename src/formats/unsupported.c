#include "formats/unsupported.h"

#include <stdbool.h>
#include <string.h>

#include "core/base.h"
#include "io/file.h"
#include "io/paths.h"

#define ENDINGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define STARTS(text) .start = (text), .start_size = sizeof(text) - 1

#define ZIP "PK\3\4"
#define WITH_ARROW(table)                                                                         \
    "read it in Python with feedline.arrow(" table "), whose pack() writes shards for C and the " \
    "command line"
#define WITH_SOURCE(reader)          \
    "open it in Python with " reader \
    ", and give its arrays to feedline.arrays() or feedline.source()"

enum {
    HEAD_SIZE = 512,
};

/* Token files and CIFAR's binary files can begin with any bytes. So a format with a short signature
 * matches only if the file also has one of the format's usual endings. */
typedef struct unsupported_format {
    const char *name, *advice;
    const char *const *endings; /* may be NULL */
    const char *start;
    size_t start_size;
    const char *contains; /* must occur in the first bytes; may be NULL */
    bool needs_ending;
} unsupported_format;

/* The first match wins. */
static const unsupported_format formats[] = {
    {"a Parquet file", WITH_ARROW("pyarrow.parquet.ParquetFile(path)"), ENDINGS(".parquet", ".pq"),
     STARTS("PAR1\x15")},
    {"an Arrow file", WITH_ARROW("pyarrow.feather.read_table(path)"), ENDINGS(".feather"),
     STARTS("ARROW1\0\0")},
    {"an Arrow stream, as Hugging Face's datasets are stored",
     WITH_ARROW("datasets.Dataset.from_file(path)"), ENDINGS(".arrow", ".arrows"),
     STARTS("\xff\xff\xff\xff"), .needs_ending = true},
    {"an ORC file", WITH_ARROW("pyarrow.orc.read_table(path)"), ENDINGS(".orc"), STARTS("ORC"),
     .needs_ending = true},
    {"an SQLite database", WITH_ARROW("pandas.read_sql(query, connection)"),
     ENDINGS(".sqlite", ".sqlite3"), STARTS("SQLite format 3\0"),
     .needs_ending = true}, /* a .db file may belong to a MindRecord file */
    {"an Avro file", WITH_ARROW("polars.read_avro(path)"), ENDINGS(".avro"), STARTS("Obj\1"),
     .contains = "avro."},
    {"an HDF5 file", WITH_SOURCE("h5py"), ENDINGS(".h5", ".hdf5"), STARTS("\x89HDF\r\n\x1a\n")},
    {"a MATLAB file", WITH_SOURCE("scipy.io.loadmat()"), ENDINGS(".mat"), STARTS("MATLAB 5.0")},
    {"a MATLAB file in HDF5", WITH_SOURCE("h5py"), NULL, STARTS("MATLAB 7.3")},
    {"a safetensors file", WITH_SOURCE("safetensors.numpy.load_file()"), ENDINGS(".safetensors"),
     STARTS(""), .contains = "{\"", .needs_ending = true},
    {"a .npz archive", "unzip it, and read its .npy files with the source `npy`", ENDINGS(".npz"),
     STARTS(ZIP), .needs_ending = true},
    {"a file from torch.save()", WITH_SOURCE("torch.load()"), ENDINGS(".pt", ".pth"), STARTS(ZIP),
     .contains = "/data.pkl"},
    {"an Excel workbook", "save it as CSV", ENDINGS(".xlsx", ".xlsm"), STARTS(ZIP),
     .needs_ending = true},
    {"an Excel workbook", "save it as CSV", ENDINGS(".xls"),
     STARTS("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")},
    {"a zip file", "unzip it first", ENDINGS(".zip"), STARTS(ZIP)},
    {"a 7-Zip archive", "unpack it first", ENDINGS(".7z"), STARTS("7z\xbc\xaf\x27\x1c")},
    {"a RAR archive", "unpack it first", ENDINGS(".rar"), STARTS("Rar!\x1a\x07")},
    {"only Git LFS's pointer to the data", "run `git lfs pull`", NULL,
     STARTS("version https://git-lfs")},
};

static bool has_ending(const unsupported_format *format, const char *path)
{
    return format->endings && fdl_path_has_ending(path, format->endings);
}

static bool matches(const unsupported_format *format, const char *path, const char *head,
                    size_t size)
{
    return size >= format->start_size && memcmp(head, format->start, format->start_size) == 0 &&
           (!format->contains || memmem(head, size, format->contains, strlen(format->contains))) &&
           (!format->needs_ending || has_ending(format, path));
}

static fdl_status refuse(const unsupported_format *format, fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA, "it is %s; %s", format->name, format->advice);
}

fdl_status fdl_refuse_unsupported_format(const char *path, const char *head, size_t size,
                                         fdl_error *error)
{
    for (size_t i = 0; i < FDL_LENGTH(formats); i++) {
        if (matches(&formats[i], path, head, FDL_MIN(size, HEAD_SIZE)))
            return refuse(&formats[i], error);
    }
    return FDL_OK;
}

fdl_status fdl_refuse_unsupported_file(const char *path, fdl_error *error)
{
    for (size_t i = 0; fdl_path_is_url(path) && i < FDL_LENGTH(formats); i++) {
        if (has_ending(&formats[i], path))
            return refuse(&formats[i], error);
    }
    fdl_file file;
    if (fdl_file_open(&file, path, NULL) != FDL_OK)
        return FDL_OK;
    char head[HEAD_SIZE];
    const size_t size = FDL_MIN(file.size, sizeof head);
    const bool has_head = fdl_file_read(&file, head, size, NULL) == FDL_OK;
    fdl_file_close(&file);
    return has_head ? fdl_refuse_unsupported_format(path, head, size, error) : FDL_OK;
}
