#include "formats/csv/header.h"

#include <string.h>
#include <strings.h>

#include "core/base.h"
#include "core/words.h"

enum {
    MAX_NAME_SIZE = 40,
    MAX_NAME_SPACES = 2,
    MIN_ROWS = 3,         /* rows that must differ from a first row that does not look like names */
    EXCEPTION_RATIO = 10, /* one cell in this many may differ from the rest of its column */
    MANY_ROWS = 20,       /* enough rows to judge the sizes and letter case of a column's values */
};

/* Kinds of characters that are common in values and rare in column names. */
enum {
    HAS_DIGIT = 1 << 0,
    HAS_SPACE = 1 << 1,
    HAS_PUNCTUATION = 1 << 2,
    HAS_NON_ASCII = 1 << 3,
    LAST_TRAIT = HAS_NON_ASCII,
};

static unsigned traits_of(fdl_string cell)
{
    unsigned traits = 0;
    for (size_t i = 0; i < cell.size; i++) {
        const char c = cell.data[i];
        traits |= c >= '0' && c <= '9'    ? HAS_DIGIT
                  : c == ' '              ? HAS_SPACE
                  : c & 0x80              ? HAS_NON_ASCII
                  : strchr(".,!?/\\@", c) ? HAS_PUNCTUATION
                                          : 0;
    }
    return traits;
}

static bool could_be_name(fdl_string cell)
{
    int spaces = 0;
    for (size_t i = 0; i < cell.size; i++)
        spaces += cell.data[i] == ' ';
    return cell.size <= MAX_NAME_SIZE && spaces <= MAX_NAME_SPACES &&
           !(traits_of(cell) & HAS_PUNCTUATION);
}

/* Whether the cell is a common column name, such as `label`, `Text`, `sentence1` or `image_id`. */
static bool is_common_name(fdl_string cell)
{
    static const char *const names[] = {
        "answer",      "caption",  "category", "class",  "completion", "content",
        "description", "file",     "filename", "id",     "image",      "input",
        "label",       "labels",   "name",     "output", "path",       "prompt",
        "question",    "response", "sentence", "source", "src",        "summary",
        "target",      "text",     "tgt",      "title",  "url",        NULL,
    };
    const char *underscore = memrchr(cell.data, '_', cell.size);
    const char *word = underscore ? underscore + 1 : cell.data;
    const size_t size = strcspn(word, "0123456789");
    return could_be_name(cell) && strlen(word + size) <= 1 &&
           fdl_word_is_among((fdl_string){word, size}, names);
}

/* The header of parallel text often lists its languages, as in `en,fr`. Many language codes are
 * also words, so one of the cells must be `en`. */
static bool names_languages(const fdl_string *cells, int64_t width)
{
    static const char *const codes[] = {
        "ar", "bg", "bn", "cs", "da", "de", "el", "es", "et", "fa", "fi", "fr", "he",
        "hi", "hu", "id", "it", "ja", "ko", "lt", "lv", "nl", "no", "pl", "pt", "ro",
        "ru", "sk", "sl", "sv", "sw", "ta", "th", "tr", "uk", "ur", "vi", "zh", NULL,
    };
    int64_t english = 0, others = 0;
    for (int64_t i = 0; i < width; i++) {
        english += strcasecmp(cells[i].data, "en") == 0;
        others += fdl_word_is_among(cells[i], codes);
    }
    return english == 1 && others > 0 && english + others == width;
}

typedef struct column {
    const fdl_csv_row *rows; /* the rows below the first */
    int count;
    int64_t position;
} column;

/* Returns an empty cell if the row is too short. */
static fdl_string cell_of(column self, int row)
{
    return self.position < self.rows[row].cells.count ? self.rows[row].cells.at[self.position]
                                                      : (fdl_string){"", 0};
}

/* Whether the cells below have a kind of character that the first cell lacks. */
static bool differs_in_characters(column self, fdl_string first, bool looks_like_names)
{
    int filled = 0;
    const unsigned missing = ~traits_of(first);
    int without[LAST_TRAIT + 1] = {0};
    for (int row = 0; row < self.count; row++) {
        const fdl_string cell = cell_of(self, row);
        const unsigned traits = traits_of(cell);
        filled += cell.size > 0;
        for (unsigned trait = 1; cell.size > 0 && trait <= LAST_TRAIT; trait <<= 1)
            without[trait] += !(traits & trait);
    }
    if (filled < (looks_like_names ? 1 : MIN_ROWS))
        return false;
    for (unsigned trait = 1; trait <= LAST_TRAIT; trait <<= 1) {
        if (missing & trait && without[trait] <= (looks_like_names ? filled / EXCEPTION_RATIO : 0))
            return true;
    }
    return false;
}

static bool has_capital(fdl_string cell)
{
    return strpbrk(cell.data, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != NULL;
}

/* Whether the whole first row is in lower case and every cell below has a capital, as proper names
 * do. One column out of several is not enough evidence: a dictionary may pair `it` with `es`, and
 * then continue with German nouns. */
static bool differs_in_case(const fdl_csv_row *rows, int count, int64_t width)
{
    bool differs = count - 1 >= (width > 1 ? MIN_ROWS : MANY_ROWS);
    for (int64_t i = 0; differs && i < width; i++) {
        const column below = {rows + 1, count - 1, i};
        const fdl_string first = rows->cells.at[i];
        differs = *first.data >= 'a' && *first.data <= 'z' && !has_capital(first);
        for (int row = 0; differs && row < below.count; row++)
            differs = has_capital(cell_of(below, row));
    }
    return differs;
}

/* Whether there are many cells below, and they are either all more than twice as long as the first
 * cell, or all of one size that is clearly greater. */
static bool differs_in_size(column self, fdl_string first)
{
    size_t shortest = SIZE_MAX, longest = 0;
    for (int row = 0; row < self.count; row++) {
        shortest = FDL_MIN(shortest, cell_of(self, row).size);
        longest = FDL_MAX(longest, cell_of(self, row).size);
    }
    return self.count >= MANY_ROWS && first.size > 0 && shortest > 0 &&
           (shortest > 2 * first.size || (shortest == longest && shortest > first.size + 1));
}

/* Whether nearly every value below is repeated, as class labels are. The caller has already checked
 * that the first cell is not one of these values. */
static bool has_few_values(column self)
{
    int filled = 0, unique = 0;
    for (int row = 0; row < self.count; row++) {
        const fdl_string cell = cell_of(self, row);
        bool recurs = cell.size == 0;
        for (int other = 0; !recurs && other < self.count; other++)
            recurs = other != row && strcmp(cell_of(self, other).data, cell.data) == 0;
        filled += cell.size > 0;
        unique += !recurs;
        if (unique > self.count / EXCEPTION_RATIO)
            return false;
    }
    return filled > 0 && unique <= filled / EXCEPTION_RATIO;
}

bool fdl_csv_looks_like_header(const fdl_csv_row *rows, int count, int64_t width)
{
    bool has_data = false, all_names = true, all_letters = true;
    for (int row = 1; row < count; row++)
        has_data |= rows[row].cells.count >= width;
    for (int64_t i = 0; i < width; i++) {
        const fdl_string cell = rows->cells.at[i];
        if (is_common_name(cell))
            return true;
        all_names &= could_be_name(cell);
        all_letters &= cell.size <= 1;
    }
    for (int64_t i = 0; has_data && !all_letters && i < width; i++) {
        const column below = {rows + 1, count - 1, i};
        if (differs_in_characters(below, rows->cells.at[i], all_names) || has_few_values(below))
            return true;
        if (all_names && differs_in_size(below, rows->cells.at[i]))
            return true;
    }
    /* Spreadsheets leave empty cells at the end. */
    while (width > 1 && rows->cells.at[width - 1].size == 0)
        width--;
    return !has_data || all_letters || names_languages(rows->cells.at, width) ||
           (all_names && differs_in_case(rows, count, width));
}
