/* The words in the name of a file, a folder or a column.
 *
 * A word is a run of letters or a run of digits, and a capital after a small letter starts a new
 * one: `seg_train2017` and `segTrain-2017` both have the words seg, train and 2017. Letter case is
 * ignored when words are compared. A list of words ends with NULL. */
#ifndef FDL_CORE_WORDS_H
#define FDL_CORE_WORDS_H

#include <feedline/tensor.h>
#include <stdbool.h>

/* What people call the splits of a dataset. */
extern const char *const fdl_training_words[], *const fdl_validation_words[],
                                                   *const fdl_test_words[];

/* Gives the first word of `*rest`, and moves that past the word. False if there is none left. */
bool fdl_word_next(const char **rest, fdl_string *word);

bool fdl_word_is_among(fdl_string word, const char *const *words);
bool fdl_word_is_number(fdl_string word);
bool fdl_word_names_split(fdl_string word);
bool fdl_name_names_split(const char *name);
bool fdl_name_has_word(const char *name, const char *const *words);

/* A hash of the name's words, leaving out those for which `ignored` is true; 0 if none are left. */
uint64_t fdl_name_hash_without(const char *name, bool (*ignored)(fdl_string word));

#endif
