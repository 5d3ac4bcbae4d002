#include "net/failure.h"

#include <errno.h>
#include <string.h>

/* The TLS library opens these files itself, and decodes nothing. */
#define PEM_HINT " (it needs PEM in ASCII or UTF-8, with LF or CRLF line ends)"

#define WINSOCK_REFUSED 10061

/* libcurl has one code for many causes, so these go by the TLS library's words. */
static bool says(const struct failure *failure, const char *words)
{
    return strstr(failure->detail, words) != NULL;
}

static const char *server_certificate_fault(const struct failure *failure)
{
    if (says(failure, "expired"))
        return "the server's certificate has expired";
    if (says(failure, "not yet valid"))
        return "the server's certificate is not valid yet: is the clock right?";
    if (says(failure, "subject name"))
        return "the server's certificate is for another name (see --tls-server-name)";
    if (says(failure, "purpose"))
        return "the server's certificate is not one for a server";
    return "the server's certificate is not signed by a CA that we trust (see --cacert)";
}

/* NULL unless the server sent a TLS alert about our certificate. */
static const char *client_certificate_fault(const struct failure *failure)
{
    if (!says(failure, "alert") || !(says(failure, "ertificate") || says(failure, "unknown ca")))
        return NULL;
    if (!failure->has_client_cert)
        return "the server requires a client certificate (see --cert and --key)";
    if (says(failure, "expired"))
        return "the server rejects our client certificate: it has expired";
    if (says(failure, "unknown ca") || says(failure, "required"))
        return "the server rejects our client certificate: it is from another CA";
    return "the server rejects our client certificate: it has expired, is from another CA or "
           "lacks clientAuth";
}

static bool explain_tls(const struct failure *failure, struct error *err)
{
    const char *cause = client_certificate_fault(failure);
    if (failure->code == CURLE_PEER_FAILED_VERIFICATION)
        cause = server_certificate_fault(failure);
    else if (says(failure, "wrong version number") || says(failure, "packet length too long") ||
             says(failure, "unexpected TLS packet"))
        cause = "this port does not speak TLS: use http://";
    if (cause)
        error_set(err, ERR_TLS, "%s", cause);
    else if (failure->code == CURLE_SSL_CACERT_BADFILE)
        error_set(err, ERR_TLS, "cannot load the CA certificate: %s" PEM_HINT, failure->detail);
    else if (failure->code == CURLE_SSL_CERTPROBLEM || says(failure, "private key"))
        error_set(err, ERR_TLS, "cannot load the client certificate and key: %s" PEM_HINT,
                  failure->detail);
    else if (says(failure, "alert"))
        error_set(err, ERR_TLS, "the TLS handshake failed: %s", failure->detail);
    else
        return false;
    return true;
}

/* Only a refusal shows that nothing listens: an unreachable host may be running all the same. */
static void explain_connect(const struct failure *failure, struct error *err)
{
    if (failure->os_error == ECONNREFUSED || failure->os_error == WINSOCK_REFUSED)
        error_set(err, ERR_DOWN, "connection refused");
    else if (failure->unix_socket && failure->os_error == ENOENT)
        error_set(err, ERR_DOWN, "no such socket");
    else if (failure->os_error == EACCES)
        error_set(err, ERR_DENIED, "permission denied");
    else if (failure->os_error > 0 && failure->os_error < 1000)
        error_set(err, ERR_NETWORK, "cannot connect: %s", strerror((int)failure->os_error));
    else
        error_set(err, ERR_NETWORK, "cannot connect");
}

bool failure_explain(const struct failure *failure, struct error *err)
{
    if (failure->tls && !failure->reply_began && explain_tls(failure, err))
        return false;
    switch (failure->code) {
    case CURLE_COULDNT_CONNECT:
        explain_connect(failure, err);
        return false;
    case CURLE_COULDNT_RESOLVE_HOST:
        return error_set(err, ERR_NETWORK, "the host's name does not resolve");
    case CURLE_OPERATION_TIMEDOUT:
        return error_set(err, ERR_TIMEOUT, "no answer");
    case CURLE_SSL_CONNECT_ERROR:
        error_set(err, ERR_NETWORK, "the connection closed during the TLS handshake");
        return true;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
        error_set(err, ERR_REPLY, "the reply is malformed: it is not HTTP");
        return !failure->reply_began;
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_PARTIAL_FILE:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
        if (failure->reply_began)
            return error_set(err, ERR_REPLY, "the reply was cut short");
        error_set(err, ERR_NETWORK, "the connection closed without a reply");
        return true;
    default:
        return error_set(err, ERR_NETWORK, "%s",
                         *failure->detail ? failure->detail : curl_easy_strerror(failure->code));
    }
}
