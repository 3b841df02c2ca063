/* Splits the name of a file, a folder or a column into words.
 *
 * A word is a run of letters or a run of digits. An uppercase letter after a lowercase one starts a
 * new word. So `seg_train2017` and `segTrain-2017` both have the words seg, train and 2017.
 * Comparisons ignore letter case. A list of words ends with NULL. */
#ifndef FDL_CORE_WORDS_H
#define FDL_CORE_WORDS_H

#include <feedline/tensor.h>
#include <stdbool.h>

/* Common names for the splits of a dataset. */
extern const char *const fdl_training_words[], *const fdl_validation_words[],
                                                   *const fdl_test_words[];

/* Sets `*word` to the first word in `*rest`, and advances `*rest` past it. Returns false if no word
 * is left. */
bool fdl_word_next(const char **rest, fdl_string *word);

bool fdl_word_is_among(fdl_string word, const char *const *words);
bool fdl_word_is_number(fdl_string word);
bool fdl_word_is_split_name(fdl_string word);
bool fdl_name_has_split_word(const char *name);
bool fdl_name_has_word(const char *name, const char *const *words);

/* A hash of the name's words, except those for which `ignored` returns true. 0 if no word is
 * left. */
uint64_t fdl_name_hash_without(const char *name, bool (*ignored)(fdl_string word));

#endif
