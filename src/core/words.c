#include "core/words.h"

#include <string.h>
#include <strings.h>
#include <xxhash.h>

const char *const fdl_training_words[] = {"train", "training", "trainset", "trainval", NULL};
const char *const fdl_validation_words[] = {
    "val", "valid", "validate", "validation", "valset", "dev", NULL,
};
const char *const fdl_test_words[] = {
    "test", "testing", "testset", "eval", "evaluation", "holdout", NULL,
};

typedef enum character_kind {
    SEPARATOR,
    DIGIT,
    CAPITAL,
    LETTER, /* lowercase, or any non-ASCII byte */
} character_kind;

static character_kind kind_of(char character)
{
    if (character >= '0' && character <= '9')
        return DIGIT;
    if (character >= 'A' && character <= 'Z')
        return CAPITAL;
    return (character >= 'a' && character <= 'z') || character & 0x80 ? LETTER : SEPARATOR;
}

bool fdl_word_next(const char **rest, fdl_string *word)
{
    const char *start = *rest;
    while (*start && kind_of(*start) == SEPARATOR)
        start++;
    if (!*start)
        return false;
    const char *end = start + 1;
    while (kind_of(*end) == kind_of(end[-1]) ||
           (kind_of(*end) == LETTER && kind_of(end[-1]) == CAPITAL))
        end++;
    *word = (fdl_string){start, (size_t)(end - start)};
    *rest = end;
    return true;
}

bool fdl_word_is_among(fdl_string word, const char *const *words)
{
    for (; *words; words++) {
        const bool may_match = word.size == 0 || (**words | ' ') == (*word.data | ' ');
        if (may_match && strlen(*words) == word.size &&
            strncasecmp(word.data, *words, word.size) == 0)
            return true;
    }
    return false;
}

bool fdl_word_is_number(fdl_string word)
{
    return kind_of(word.data[0]) == DIGIT;
}

bool fdl_name_has_split_word(const char *name)
{
    return fdl_name_has_word(name, fdl_training_words) ||
           fdl_name_has_word(name, fdl_validation_words) || fdl_name_has_word(name, fdl_test_words);
}

bool fdl_word_is_split_name(fdl_string word)
{
    return fdl_word_is_among(word, fdl_training_words) ||
           fdl_word_is_among(word, fdl_validation_words) || fdl_word_is_among(word, fdl_test_words);
}

bool fdl_name_has_word(const char *name, const char *const *words)
{
    for (fdl_string word; fdl_word_next(&name, &word);) {
        if (fdl_word_is_among(word, words))
            return true;
    }
    return false;
}

uint64_t fdl_name_hash_without(const char *name, bool (*ignored)(fdl_string word))
{
    uint64_t hash = 0;
    for (fdl_string word; fdl_word_next(&name, &word);) {
        if (ignored(word))
            continue;
        for (const char *at = word.data; at < word.data + word.size; at++) {
            const int lowercase = kind_of(*at) == CAPITAL ? *at - 'A' + 'a' : *at;
            hash = XXH3_64bits_withSeed(&lowercase, sizeof lowercase, hash);
        }
    }
    return hash;
}
