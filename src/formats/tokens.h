/* Files of token numbers, as windows of one length: flat files, Megatron's, llm.c's and `.npy`. */
#ifndef FDL_FORMATS_TOKENS_H
#define FDL_FORMATS_TOKENS_H

#include "formats/records/format.h"

/* What the user has said of the files. */
typedef struct fdl_token_options {
    int64_t length;     /* of a window */
    const char *dtype;  /* the name of a token's type, or NULL if the files must give it */
    int64_t token_size; /* of that type, or 0 */
    int64_t vocab_size; /* or 0 */
    bool trust_dtype;   /* even if the tokens look as if they had another width */
} fdl_token_options;

/* Each record is a window and the token after it. The options must outlive the format. */
fdl_format fdl_tokens_format(const fdl_token_options *options);

#endif
