/* Error handling. A call returns a status code, and writes a message to an fdl_error that the
 * caller provides. */
#ifndef FEEDLINE_STATUS_H
#define FEEDLINE_STATUS_H

#define FDL_API __attribute__((visibility("default")))
#define FDL_PRINTF(text, first) __attribute__((format(printf, text, first)))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum fdl_status {
    FDL_OK = 0,
    FDL_END,          /* nothing is left to deliver; not a failure */
    FDL_END_OF_EPOCH, /* returned only with the option `epoch_ends`; call again */
    FDL_TIMEOUT,      /* no batch was ready in time; call again */
    FDL_CANCELLED,    /* fdl_iterator_cancel() was called */
    FDL_ERROR_USAGE,  /* a wrong pipeline, option or argument */
    FDL_ERROR_DATA,   /* damaged, missing or unreadable data; `on_error` applies to this status */
    FDL_ERROR_SYSTEM, /* out of memory, threads or descriptors */
} fdl_status;

/* Calls write the message only when they return something other than FDL_OK. Every `fdl_error *`
 * parameter may be NULL. */
typedef struct fdl_error {
    char message[2048];
} fdl_error;

/* Writes the message and returns `status`: `return fdl_fail(error, FDL_ERROR_DATA, "...");` */
FDL_API fdl_status fdl_fail(fdl_error *error, fdl_status status, const char *format, ...)
    FDL_PRINTF(3, 4);

/* Removes the user, password and query from each URL in the message. The library's own messages
 * never contain them. */
FDL_API void fdl_hide_secrets(fdl_error *error);

/* If `call` does not return FDL_OK, returns its status from the calling function. */
#define FDL_TRY(call)                          \
    do {                                       \
        const fdl_status fdl_status_ = (call); \
        if (fdl_status_ != FDL_OK)             \
            return fdl_status_;                \
    } while (0)

#ifdef __cplusplus
}
#endif
#endif
