/* The readers of the Nomad backend. They do no I/O and take any JSON. */
#ifndef BOWOUT_BACKEND_NOMAD_NOMAD_H
#define BOWOUT_BACKEND_NOMAD_NOMAD_H

#include "backend/hashicorp/hashicorp.h"

/* A variable is a set of named items. Ours have this one. */
#define NOMAD_SLOT_ITEM "slot"

/* /v1/agent/self, into a zeroed `self`. ERR_USAGE if it is Consul's. */
bool nomad_read_self(const json_t *reply, struct agent_self *self, struct error *err);

/* /v1/var/PATH, into a zeroed `slot`. A variable without our item has an empty value. */
bool nomad_read_value(const json_t *reply, struct stored_value *stored, struct error *err);

/* What the servers know of a client. */
struct nomad_node {
    char status[32];
    bool eligible;
    bool draining;
    bool drained_by_us; /* its last drain is bowout's */
    bool was_eligible;  /* before that drain */
};

/* /v1/node/ID */
bool nomad_read_node(const json_t *reply, struct nomad_node *node, struct error *err);

#endif
