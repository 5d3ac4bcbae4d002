/* The kinds of server that bowout can find. Several products may share one backend. */
#ifndef BOWOUT_DISCOVER_PRODUCT_H
#define BOWOUT_DISCOVER_PRODUCT_H

#include "util/error.h"

#define PRODUCT_PORTS_MAX 8

struct preflight;
struct profile;
struct source;

/* The variables that a product's own client reads. Any may be NULL. */
struct client_variables {
    const char *endpoint;
    const char *tls;
    const char *cacert;
    const char *capath;
    const char *cert;
    const char *key;
    const char *server_name;
    const char *user; /* NAME or NAME:PASSWORD */
    const char *password;
    const char *token;
    const char *token_file;
};

struct product {
    const char *name;       /* of its usual account and its usual unit */
    const char *program;    /* NULL if that has the same name */
    const char *backend;    /* the name of the table of operations that speaks to it */
    const char *subcommand; /* what starts a server; NULL if the flags come first */
    unsigned ports[2];      /* the API's usual ones */
    unsigned other_ports[PRODUCT_PORTS_MAX]; /* the usual ones that are not the API's */
    bool prefers_tls;                        /* where it serves both */
    bool ignores_clients; /* there is nothing for us to do on one of its client agents */
    /* Its clients' variable usually names a load balancer, so that counts only if it names us. */
    bool has_balancer;
    /* The options for a login by name and secret; NULL if it has none. */
    const char *user_option;
    const char *password_option;
    struct client_variables variables;
    bool (*read)(const struct source *source, struct profile *profile, struct error *err);
    /* Looks at the files that a start from `source` opens. Fails if its configuration does. */
    bool (*preflight)(const struct source *source, struct preflight *preflight, struct error *err);
};

extern const struct product PRODUCT_ETCD;
extern const struct product PRODUCT_CONSUL;
extern const struct product PRODUCT_NOMAD;
extern const struct product PRODUCT_OPENBAO;
extern const struct product PRODUCT_VAULT;

/* For messages. */
#define PRODUCT_TITLES "etcd, Consul, Nomad, Vault or OpenBao"

/* Ends with NULL. */
extern const struct product *const PRODUCTS[];

const char *product_program(const struct product *product);

/* Does it log in with --role-id and --secret-id-file? */
bool product_has_roles(const struct product *product);

/* Is `product` one that --backend with the name of `named` stands for? */
bool product_is_kind_of(const struct product *product, const struct product *named);

/* Each gives NULL if there is none. */
const struct product *product_find(const char *name);
/* For a name such as "etcd-events", "consul@dc2.service" or "nomad:n1", by its first word. */
const struct product *product_guess(const char *name);
/* For "etcd", "etcd3", "consul-1.15" and "nomad.exe", but not "etcdctl" or "consul-template". */
const struct product *product_by_program(const char *name);

#endif
