/* An error is a kind for the program and a sentence for the operator.
 *
 * A function that can fail returns false (or NULL) and fills the caller's struct error. Each layer
 * on the way up adds what it was doing with error_wrap(). */
#ifndef BOWOUT_UTIL_ERROR_H
#define BOWOUT_UTIL_ERROR_H

#include <stdbool.h>

#include "util/text.h"

enum error_kind {
    ERR_NONE,
    ERR_USAGE,       /* a bad option or file, or an endpoint that is another kind of server */
    ERR_SYNTAX,      /* a server's file that the server itself is sure to reject too */
    ERR_DOWN,        /* nothing listens there */
    ERR_TIMEOUT,     /* no answer by the deadline: a write may still have happened */
    ERR_NETWORK,     /* any other transport failure: a write may still have happened */
    ERR_TLS,         /* either side rejected the handshake */
    ERR_DENIED,      /* the server rejects our credentials, or they lack a right */
    ERR_REPLY,       /* cut short, malformed, too large, or an error that we do not know */
    ERR_UNAVAILABLE, /* the server answers but cannot serve this now, as with no leader */
    ERR_SEALED,      /* the server runs, and takes no part in its cluster until it is unsealed */
    ERR_CONFLICT,    /* a compare-and-swap lost, or a lock is held */
    ERR_NO_SPACE,    /* the store is full and takes no new value */
    ERR_UNSUPPORTED, /* this server or system has no such call */
    ERR_NOT_FOUND,   /* no such file, process or member */
    ERR_REFUSED,     /* we could, but it would be unsafe */
    ERR_INTERRUPTED, /* a signal or stop event cut the wait short */
    ERR_SYSTEM,      /* the operating system said no */
};

enum exit_code {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_REFUSED = 3,
    EXIT_UNREACHABLE = 4,
};

#define ERROR_TEXT_MAX 768

struct error {
    enum error_kind kind;
    char text[ERROR_TEXT_MAX];
};

/* These three return false, so that a failing function can `return error_set(...)`. */
bool error_set(struct error *err, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);
/* Puts "TEXT: " before the sentence and keeps the kind. */
bool error_wrap(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* "TEXT: strerror(errno)", as ERR_NOT_FOUND for ENOENT and ERR_SYSTEM otherwise. */
bool error_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

void error_clear(struct error *err);

/* Might the same call succeed a moment later? */
bool error_is_transient(enum error_kind kind);

enum exit_code error_exit_code(enum error_kind kind);

/* The stable word for the "code" field of JSON output. */
const char *error_word(enum error_kind kind);

#endif
