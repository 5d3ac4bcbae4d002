/* What a server's configuration says about how to reach it. */
#ifndef BOWOUT_DISCOVER_PROFILE_H
#define BOWOUT_DISCOVER_PROFILE_H

#include "discover/certificate.h"
#include "discover/container.h"
#include "discover/product.h"
#include "discover/source.h"
#include "net/endpoint.h"

#define PROFILE_ADDRESSES_MAX 16
#define PROFILE_SOCKETS_MAX 64
#define PROFILE_NOTES_MAX 8
#define PROFILE_PORTS_MAX 16
#define ORIGIN_MAX 320

/* A value, "" if there is none, and where it came from. */
struct found {
    char text[OS_PATH_MAX];
    char origin[ORIGIN_MAX];
};

struct profile_address {
    struct endpoint endpoint;
    bool templated; /* only the port is known, and the host stands for "any" */
    char origin[ORIGIN_MAX];
};

/* Something for `check` to warn of. */
struct profile_notes {
    size_t count;
    struct profile_note {
        const char *name;
        char detail[ERROR_TEXT_MAX];
        const char *fix;
    } items[PROFILE_NOTES_MAX];
};

enum profile_trait {
    TRAIT_CLIENT = 1 << 0, /* a client agent, with no part in raft */
    TRAIT_LEAVES_ON_TERM = 1 << 1,
    TRAIT_LEAVES_ON_INT = 1 << 2,
    TRAIT_NEEDS_TOKEN = 1 << 3,
    TRAIT_NEEDS_CERTIFICATE = 1 << 4,
    TRAIT_STATIC_POD = 1 << 5,
    TRAIT_ISSUED_CERTIFICATE = 1 << 6, /* by its cluster, under a CA that is in none of its files */
    /* Its own environment has the client's variables for these, and means them for its seal. */
    TRAIT_SEAL_TAKES_TOKEN = 1 << 7,
    TRAIT_SEAL_TAKES_TLS = 1 << 8,
};

/* Large: allocate it, zeroed, and free it with profile_free(). */
struct profile {
    const struct product *product;
    char name[256];
    char data_dir[OS_PATH_MAX]; /* "" if it is not set */
    unsigned traits;
    int64_t raft_timeout_ms; /* its election timeout; 0 if that is not set */
    unsigned peer_port;      /* on which it listens for peers that keep a connection open; or 0 */
    size_t other_port_count; /* those that it is set to open for anything but its API */
    unsigned other_ports[PROFILE_PORTS_MAX];
    size_t address_count;
    struct profile_address addresses[PROFILE_ADDRESSES_MAX];
    size_t advertised_count;
    struct endpoint advertised[PROFILE_ADDRESSES_MAX];
    struct found cacert;
    struct found cert; /* for us to present, with `key` */
    struct found key;
    struct found own_cert; /* the one that it presents */
    char shared_name[256]; /* a name that the certificates of all its peers should have too */
    char seal_url[ENDPOINT_URL_MAX]; /* of a server without which it does not start; may be "" */
    struct found token_file;
    char token[4096];
    struct profile_notes notes;
};

void profile_free(struct profile *profile);

/* The TCP sockets on which a process listens. */
struct listening {
    bool known; /* they could be read */
    bool other_network;
    struct container container; /* zeroed unless root's runtime has started the process */
    size_t count;
    struct os_socket sockets[PROFILE_SOCKETS_MAX];
};

/* Would a connection to the endpoint reach one of them? A wildcard is taken to answer at any
 * numeric address, even another machine's. */
bool listening_covers(const struct listening *listening, const struct endpoint *endpoint);

bool listening_has_port(const struct listening *listening, unsigned port);

/* Does the runtime of its container lead a connection to the endpoint to one of them? */
bool listening_is_published(const struct listening *listening, const struct endpoint *endpoint);

/* What to dial for one of them. False if it cannot be reached from here. */
bool listening_endpoint(const struct listening *listening, size_t index, bool tls,
                        struct endpoint *endpoint);

/* The numeric address of an endpoint that has one or is localhost, or a socket's path; or NULL. */
const char *profile_numeric_host(const struct endpoint *endpoint);

/* Is it a loopback address, or one that stands for all? */
bool profile_is_on_loopback(const struct profile_address *address);

/* Picks the address to dial. `listening` is empty if the server does not run. */
bool profile_choose_endpoint(const struct profile *profile, const struct listening *listening,
                             struct profile_address *chosen, struct error *err);

/* Does its configuration give this endpoint as its own, by name? */
bool profile_advertises(const struct profile *profile, const struct endpoint *endpoint);

/* The name to verify when we dial `endpoint`; "" if its host will do. */
void profile_choose_tls_name(const struct profile *profile, const struct endpoint *endpoint,
                             char *out, size_t size);

/* `name` and `fix` must last. */
void profile_note(struct profile_notes *notes, const char *name, const char *fix,
                  const char *format, ...) PRINTF_LIKE(4, 5);

/* etcd's settings under the names of its flags. The caller frees `config`. */
bool profile_load_etcd(const struct source *source, struct values *config, struct error *err);

/* The rest is for each product's read(). */

/* `url` may be a wildcard, or a unix socket's path as the server sees it. */
bool profile_add_url(struct profile *profile, const struct source *source, const char *url,
                     const char *origin, struct error *err);

/* Adds each host of a HashiCorp address list, which may hold templates and unix:// paths. `port` is
 * NULL for `usual_port`, and a port of 0 or less means that the listener is off. */
bool profile_add_hosts(struct profile *profile, const struct source *source,
                       const struct value *hosts, const struct value *port, int usual_port,
                       bool tls, struct error *err);

/* Sets `out` to the file that `named`, which may be NULL, stands for. A file that the server's own
 * account may not read gives a note instead. */
void profile_set_file(struct profile *profile, const struct source *source, struct found *out,
                      const struct value *named);

/* `named` may be NULL. */
void profile_set_data_dir(struct profile *profile, const struct source *source,
                          const struct value *named);

/* Notes the ports that these keys, a list that ends with NULL, set. */
void profile_add_other_ports(struct profile *profile, const struct values *config,
                             const char *const *keys);
void profile_add_other_port(struct profile *profile, unsigned port);

/* Takes a pair as the one to present, unless it is plainly unfit for a client. */
bool profile_try_pair(struct profile *profile, const struct source *source,
                      const struct value *cert, const struct value *key);

/* An environment file often has the variables of the product's client beside the server's own.
 * The TLS files that they name are meant for clients such as us, so they beat the server's. */
void profile_take_client_files(struct profile *profile, const struct source *source);

/* The first certificate of a file. */
bool profile_read_certificate(const char *path, struct certificate *certificate);

/* A flag of a HashiCorp agent, and the key that it sets. A list of them ends with NULLs. */
struct agent_flag {
    const char *flag;
    const char *key;
};

/* Reads the files that `source` or the flags in `file_flags` name, in order, and lays the other
 * flags over them. `parse` is as in struct agent_format. The caller frees `flags` and `config`. */
bool profile_load_agent(const struct source *source, const char *const *file_flags,
                        const struct agent_flag *table, parse_function *parse, struct values *flags,
                        struct values *config, struct error *err);

/* Notes an address in the client's variable that the configuration does not have. */
void profile_compare_variable(struct profile *profile, const struct source *source);

/* Reads an address as a product's client does, where the scheme may be left out. */
bool profile_parse_address(const char *text, bool tls, struct endpoint *endpoint,
                           struct error *err);

/* files.c: --server-config: discovery from files alone. */

/* Is a file of this name and text YAML? */
bool files_is_yaml(const char *path, const char *text);

/* Reads a server's file or folder, and tells its format and product from what it holds. `product`
 * may be NULL. After a failure `server` holds what was found. */
bool files_discover(const char *path, const struct product *product, struct profile *profile,
                    struct error *err);

/* Adds what a start from those files needs. */
void files_preflight(const char *path, const struct product *product, struct preflight *preflight);

#endif
