#include "util/error.h"

#include <errno.h>
#include <string.h>

static const struct {
    const char *word;
    enum exit_code exit_code;
} KINDS[] = {
    [ERR_NONE] = {"ok", EXIT_DONE},
    [ERR_USAGE] = {"usage", EXIT_USAGE},
    [ERR_SYNTAX] = {"usage", EXIT_USAGE},
    [ERR_DOWN] = {"unreachable", EXIT_UNREACHABLE},
    [ERR_TIMEOUT] = {"timeout", EXIT_UNREACHABLE},
    [ERR_NETWORK] = {"unreachable", EXIT_UNREACHABLE},
    [ERR_TLS] = {"tls", EXIT_UNREACHABLE},
    [ERR_DENIED] = {"denied", EXIT_UNREACHABLE},
    [ERR_REPLY] = {"bad-reply", EXIT_FAILED},
    [ERR_UNAVAILABLE] = {"unavailable", EXIT_FAILED},
    [ERR_CONFLICT] = {"busy", EXIT_REFUSED},
    [ERR_SEALED] = {"sealed", EXIT_UNREACHABLE},
    [ERR_NO_SPACE] = {"no-space", EXIT_REFUSED},
    [ERR_UNSUPPORTED] = {"unsupported", EXIT_FAILED},
    [ERR_NOT_FOUND] = {"not-found", EXIT_FAILED},
    [ERR_REFUSED] = {"unsafe", EXIT_REFUSED},
    [ERR_INTERRUPTED] = {"interrupted", EXIT_FAILED},
    [ERR_SYSTEM] = {"system", EXIT_FAILED},
};

bool error_set(struct error *err, enum error_kind kind, const char *format, ...)
{
    char text[ERROR_TEXT_MAX]; /* an argument may be err->text itself */
    va_list args;
    va_start(args, format);
    text_vformat(text, sizeof text, format, args);
    va_end(args);
    err->kind = kind;
    text_copy(err->text, sizeof err->text, text);
    return false;
}

bool error_wrap(struct error *err, const char *format, ...)
{
    char doing[ERROR_TEXT_MAX];
    va_list args;
    va_start(args, format);
    text_vformat(doing, sizeof doing, format, args);
    va_end(args);
    return error_set(err, err->kind, "%s: %s", doing, err->text);
}

bool error_errno(struct error *err, const char *format, ...)
{
    int code = errno;
    char doing[ERROR_TEXT_MAX];
    va_list args;
    va_start(args, format);
    text_vformat(doing, sizeof doing, format, args);
    va_end(args);
    return error_set(err, code == ENOENT ? ERR_NOT_FOUND : ERR_SYSTEM, "%s: %s", doing,
                     strerror(code));
}

void error_clear(struct error *err)
{
    err->kind = ERR_NONE;
    err->text[0] = '\0';
}

bool error_is_transient(enum error_kind kind)
{
    return kind == ERR_DOWN || kind == ERR_TIMEOUT || kind == ERR_NETWORK ||
           kind == ERR_UNAVAILABLE || kind == ERR_SEALED;
}

enum exit_code error_exit_code(enum error_kind kind)
{
    return KINDS[kind].exit_code;
}

const char *error_word(enum error_kind kind)
{
    return KINDS[kind].word;
}
