/* The fast ways of reading a table give the results of the plain ones: numbers those of strtod(),
 * vector loops those of the general code, and a scan in pieces that of a scan in one. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/csv/csv.h"
#include "formats/text/text.h"
#include "support/suite.h"

#define PICK(array) ((array)[random_between(0, (int64_t)FDL_LENGTH(array) - 1)])

enum {
    CELL_SIZE = 1200,
};

static const char *const odd_cells[] = {
    "",     "NA",    "nan",    "-inf",  "true",  "007",        "+49",     "-0",
    "-0.0", ".5",    "5.",     "-",     "1e",    "1e999",      "1.2.3",   "00.5",
    "(35)", "1'000", "5-",     "12:30", "68e1f", "2020-01-02", "\u22125", "caf\u00e9",
    "\xff", "Total", "a\"b",   " x ",   "\"x",   "x\"",        "\"\"",    "\"a\" b",
    "1-2",  "--1",   "\"12\"", "-007",  "-0.",   "\ufeffx",    "1/2",     "9007199254740993",
};

static double random_double(int max_exponent)
{
    return ldexp((double)random_between(-(1L << 53), 1L << 53),
                 (int)random_between(-max_exponent, max_exponent) - 53);
}

static void write_number(char *to, int style)
{
    const double number = random_double(1023);
    if (style == 0)
        sprintf(to, "%ld", (long)random_between(-999, 999));
    else if (style == 1)
        sprintf(to, "%ld", (long)random_between(-(1L << 61), 1L << 61) >> random_between(0, 61));
    else if (style == 2)
        sprintf(to, "%.*f", (int)random_between(0, 22), random_double(30));
    else if (style == 3)
        sprintf(to, "%.*e", (int)random_between(0, 20), number * (one_in(9) ? 0x1p-60 : 1));
    else /* at or near the middle of two doubles */
        sprintf(to, "%.*Le", one_in(20) ? 900 : (int)random_between(16, 19),
                ((long double)number + nextafter(number, 0)) / 2);
}

START_TEST(numbers_have_the_values_of_strtod)
{
    for (int i = 0; i < 60000; i++) {
        /* The digits after the cell must not count. */
        char text[CELL_SIZE];
        write_number(text, 2 + i % 3);
        const size_t size = strlen(text);
        const double expected = strtod(text, NULL);
        memset(text + size, '7', FDL_TEXT_PADDING);
        double value = 0;
        if (fdl_cell_store((fdl_string){text, size}, FDL_DECIMAL_PLAIN, FDL_FLOAT64, &value,
                           NULL) != FDL_OK)
            value = copysign(INFINITY, expected);
        if (value != expected)
            ck_abort_msg("%.*s became %a", (int)size, text, value);
    }
}
END_TEST

static void compare_stores(const fdl_csv_kernels *kernels, fdl_cells cells, int64_t count,
                           fdl_decimal decimal, fdl_dtype dtype)
{
    const size_t size = fdl_dtype_size(dtype);
    _Alignas(8) char values[FDL_MAX_CELL_ROWS * 8], expected[8];
    const uint64_t left = kernels->store_cells(cells, count, decimal, dtype, values);
    for (int64_t row = 0; row < count; row++) {
        const fdl_string cell = fdl_cells_at(cells, row);
        if (!(left >> row & 1) && (fdl_cell_store(cell, decimal, dtype, expected, NULL) != FDL_OK ||
                                   memcmp(expected, values + (size_t)row * size, size) != 0))
            ck_abort_msg("'%.*s' as %s", (int)cell.size, cell.data, fdl_dtype_name(dtype));
    }
}

START_TEST(vector_loops_convert_as_the_general_code_does)
{
    static const fdl_dtype dtypes[] = {FDL_INT64, FDL_FLOAT64, FDL_FLOAT32};
    static char texts[FDL_MAX_CELL_ROWS][CELL_SIZE];
    if (!fdl_csv_kernels_for(fdl_cpu_isa())->store_cells)
        skip_test("this CPU has no such loops");
    for (int round = 0; round < 1500; round++) {
        fdl_string cells[FDL_MAX_CELL_ROWS];
        const int64_t count = random_between(1, FDL_MAX_CELL_ROWS);
        for (int64_t row = 0; row < count; row++) {
            if (one_in(4))
                sprintf(texts[row], "%s", PICK(odd_cells));
            else
                write_number(texts[row], round % 2 ? 2 : (int)random_between(0, 2));
            cells[row] = (fdl_string){texts[row], strlen(texts[row])};
            memset(texts[row] + cells[row].size, "7.-,"[round % 4], FDL_TEXT_PADDING);
        }
        for (fdl_isa isa = FDL_ISA_AVX2; isa <= fdl_cpu_isa(); isa++)
            compare_stores(fdl_csv_kernels_for(isa), (fdl_cells){cells, 1}, count,
                           one_in(5) ? FDL_DECIMAL_COMMA : FDL_DECIMAL_PLAIN, PICK(dtypes));
    }
}
END_TEST

static void write_cell(FILE *file, int style, char delimiter, int64_t rarity)
{
    char number[CELL_SIZE];
    if (one_in(rarity)) {
        fputs(PICK(odd_cells), file);
    } else if (style < 4) {
        write_number(number, style);
        fputs(number, file);
    } else if (style == 4) {
        fprintf(file, "%lx", (long)random_between(0, 1L << 32));
    } else if (style == 5) {
        fprintf(file, "\"w%c%*s\"", delimiter, (int)random_between(0, one_in(999) ? 40000 : 70),
                "");
    } else {
        /* Some of its lines look like rows. */
        const char *const parts[] = {"word", "\n", "\r\n", "\"\"", "1", (char[]){delimiter, 0}};
        fputc('"', file);
        for (int64_t i = random_between(0, 12); i > 0; i--)
            fputs(PICK(parts), file);
        fputc('"', file);
    }
}

static void write_table(FILE *file)
{
    static const char *const line_ends[] = {"\n", "\n", "\n", "\r\n", "\r\n", "\r", "\r\r\n"};
    static const int64_t rarities[] = {5, 40, 300, 100000}, widths[] = {1, 2, 2, 3, 5, 70};
    const char delimiter = ",,\t;"[random_between(0, 3)], *line_end = PICK(line_ends);
    const int64_t width = PICK(widths), rarity = PICK(rarities), first_style = random_between(0, 6);
    for (int64_t row = 0, rows = random_between(1, 600 / width); row < rows; row++) {
        const bool is_header = row == 0 || one_in(4 * rarity);
        const int64_t count = row > 0 && one_in(2 * rarity) ? random_between(0, width + 1) : width;
        for (int64_t i = 0; i < count; i++) {
            if (i > 0)
                fputc(delimiter, file);
            if (is_header)
                fprintf(file, "name%ld", (long)i);
            else
                write_cell(file, (int)((first_style + 3 * i) % 7), delimiter, rarity);
        }
        fputs(one_in(4 * rarity) ? PICK(line_ends) : line_end, file);
    }
    for (int64_t i = one_in(4) ? random_between(1, 300) : 0; i > 0; i--)
        fputs(line_end, file);
}

typedef struct scan_result {
    fdl_status status;
    fdl_error error;
    fdl_index index;
} scan_result;

static bool are_equal(fdl_blob a, fdl_blob b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static bool are_same(const scan_result *a, const scan_result *b)
{
    if (a->status != FDL_OK || b->status != FDL_OK)
        return a->status == b->status && strcmp(a->error.message, b->error.message) == 0;
    return a->index.count == b->index.count && a->index.data_hash == b->index.data_hash &&
           are_equal(a->index.extents, b->index.extents) &&
           are_equal(a->index.metadata, b->index.metadata);
}

static void find_no_simple_rows(fdl_dialect dialect, fdl_string text, fdl_simple_rows *rows)
{
}

START_TEST(a_scan_in_pieces_is_a_scan_in_one)
{
    int accepted = 0;
    const long rounds = number_from("TABLE_ROUNDS", 400);
    for (long round = 0; round < rounds; round++) {
        FILE *stream = tmpfile();
        write_table(stream);
        ck_assert(fflush(stream) == 0);
        const fdl_file file = {fileno(stream), (size_t)ftell(stream)};
        fdl_scan_settings settings = {one_in(2) ? "utf-8" : NULL};
        fdl_csv_options csv = {&settings,
                               &(fdl_csv_kernels){find_no_simple_rows},
                               .quotes = (int)random_between(0, 2),
                               .header_line = 1,
                               .first_line = 2,
                               .decimal = (int)random_between(0, 2),
                               .totals = (int)random_between(0, 2)};
        const fdl_text_options text = {&settings, one_in(2)};
        scan_result results[2] = {0};
        for (scan_result *result = results; result < results + 2; result++) {
            result->status = round % 5 == 0
                                 ? fdl_text_scan(&text, &file, &result->index, &result->error)
                                 : fdl_csv_scan(&csv, &file, &result->index, &result->error);
            settings.threads = (int)random_between(1, 4);
            settings.piece_size = (int64_t)file.size / random_between(2, 40) + 1;
            csv.kernels = fdl_csv_kernels_for((fdl_isa)random_between(0, fdl_cpu_isa()));
        }
        ck_assert_msg(are_same(&results[0], &results[1]), "round %ld: '%s' and '%s'", round,
                      results[0].error.message, results[1].error.message);
        accepted += results[0].status == FDL_OK;
        fdl_index_free(&results[0].index);
        fdl_index_free(&results[1].index);
        fclose(stream);
    }
    ck_assert_int_gt(accepted, rounds / 2);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, numbers_have_the_values_of_strtod);
    tcase_add_test(tests, vector_loops_convert_as_the_general_code_does);
    tcase_add_test(tests, a_scan_in_pieces_is_a_scan_in_one);
}
