/* Reads files of token ids as token windows of a fixed length. Supports flat files, Megatron's and
 * llm.c's formats, and `.npy`. */
#ifndef FDL_FORMATS_TOKENS_H
#define FDL_FORMATS_TOKENS_H

#include "formats/records/format.h"

/* The user's parameters that describe the files. */
typedef struct fdl_token_options {
    int64_t length;     /* of a token window */
    const char *dtype;  /* the name of the token type, or NULL if the files must state it */
    int64_t token_size; /* of that type, or 0 */
    int64_t vocab_size; /* or 0 */
    bool trust_dtype;   /* use `dtype` even if the tokens seem to have another width */
} fdl_token_options;

/* Each record is a token window and the token after it. The options must outlive the format. */
fdl_format fdl_tokens_format(const fdl_token_options *options);

#endif
