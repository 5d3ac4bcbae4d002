#include "net/grpc.h"

#include <curl/curl.h>

void grpc_write_prefix(unsigned char prefix[GRPC_PREFIX_SIZE], size_t size)
{
    prefix[0] = 0;
    for (int i = 1; i < GRPC_PREFIX_SIZE; i++)
        prefix[i] = (unsigned char)(size >> (8 * (GRPC_PREFIX_SIZE - 1 - i)));
}

static bool read_prefix(const unsigned char *prefix, size_t *size, struct error *err)
{
    if (prefix[0] != 0)
        return error_set(err, ERR_REPLY, "the reply is malformed: it is no plain gRPC message");
    *size = 0;
    for (int i = 1; i < GRPC_PREFIX_SIZE; i++)
        *size = *size << 8 | prefix[i];
    return *size <= HTTP_BODY_MAX ||
           error_set(err, ERR_REPLY, "the reply is over the limit of %zu MiB", HTTP_BODY_MAX >> 20);
}

bool grpc_unframe(const void *body, size_t body_size, const unsigned char **message, size_t *size,
                  struct error *err)
{
    if (body_size >= GRPC_PREFIX_SIZE && !read_prefix(body, size, err))
        return false;
    if (body_size < GRPC_PREFIX_SIZE || body_size - GRPC_PREFIX_SIZE < *size)
        return error_set(err, ERR_REPLY, "the reply was cut short");
    if (body_size - GRPC_PREFIX_SIZE > *size)
        return error_set(err, ERR_REPLY, "the reply is malformed: more follows its message");
    *message = (const unsigned char *)body + GRPC_PREFIX_SIZE;
    return true;
}

static void percent_decode(char *out, size_t size, const char *text)
{
    int length = 0;
    char *plain = curl_easy_unescape(NULL, text, 0, &length);
    for (int i = 0; plain && i < length; i++)
        if (plain[i] == '\0')
            plain[i] = '?';
    text_copy(out, size, plain ? plain : text);
    curl_free(plain);
}

bool grpc_read_status(const char *code, const char *message, struct grpc_status *status,
                      struct error *err)
{
    uint64_t number = 0;
    if (!code)
        return error_set(err, ERR_REPLY, "the reply was cut short, or is not gRPC: no status");
    if (!text_to_u64(code, 10, &number) || number > UINT16_MAX)
        return error_set(err, ERR_REPLY, "the reply is malformed: its gRPC status is no number");
    status->code = (unsigned)number;
    percent_decode(status->text, sizeof status->text, message ? message : "");
    text_make_printable(status->text);
    return true;
}

bool grpc_result(const struct http_call *call, struct grpc_status *status, struct error *err)
{
    const char *code = http_header(call, "grpc-status");
    /* A server that turns a call down may reset the stream right after saying so. */
    bool turned_down = code && !text_equal(code, "0");
    if (!turned_down && !http_result(call, err))
        return false;
    if (http_status(call) != 200)
        return error_set(err, http_is_busy(http_status(call)) ? ERR_UNAVAILABLE : ERR_REPLY,
                         "the reply is HTTP status %d, not gRPC", http_status(call));
    return grpc_read_status(code, http_header(call, "grpc-message"), status, err);
}

bool grpc_stream_feed(void *stream, const void *data, size_t size, struct error *err)
{
    struct grpc_stream *self = stream;
    struct buffer *pending = &self->pending;
    const char *next = data;
    pending->limit = HTTP_BODY_MAX + GRPC_PREFIX_SIZE;
    for (;;) {
        const unsigned char *held = (const unsigned char *)pending->data;
        size_t message_size = 0;
        if (pending->length >= GRPC_PREFIX_SIZE && !read_prefix(held, &message_size, err))
            return false;
        size_t missing = GRPC_PREFIX_SIZE + message_size - pending->length;
        if (missing == 0) {
            pending->length = 0;
            if (!self->take(self->context, held + GRPC_PREFIX_SIZE, message_size, err))
                return false;
            continue;
        }
        if (size == 0)
            return true;
        size_t part = size < missing ? size : missing;
        if (!buffer_append(pending, next, part))
            return error_set(err, ERR_SYSTEM, "out of memory");
        next += part;
        size -= part;
    }
}

bool grpc_stream_close(struct grpc_stream *stream)
{
    bool whole = stream->pending.length == 0;
    buffer_free(&stream->pending);
    return whole;
}
