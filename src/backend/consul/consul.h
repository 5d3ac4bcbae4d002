/* The parts of the Consul backend. The readers do no I/O and take any JSON. */
#ifndef BOWOUT_BACKEND_CONSUL_CONSUL_H
#define BOWOUT_BACKEND_CONSUL_CONSUL_H

#include "backend/hashicorp/hashicorp.h"

#define CONSUL_NODE_RULE "node_prefix \"\" { policy = \"read\" }"
#define CONSUL_SERVICE_RULE "service_prefix \"\" { policy = \"read\" }"
#define CONSUL_OPERATOR_RULE "operator = \"write\""
#define CONSUL_SLOT_RULE "key_prefix \"" HASHICORP_SLOT_KEY "\" { policy = \"write\" }"

/* /v1/agent/self, into a zeroed `self`. ERR_USAGE if it is Nomad's. */
bool consul_read_self(const json_t *reply, struct agent_self *self, struct error *err);

/* /v1/kv/KEY, into a zeroed `slot`. */
bool consul_read_value(const json_t *reply, struct stored_value *stored, struct error *err);

/* /v1/txn. ERR_CONFLICT if an index was stale. `index`, unless NULL, is that of the first write. */
bool consul_read_txn(const json_t *reply, uint64_t *index, struct error *err);

/* Runs a transaction, and frees `operations`, which is NULL if it could not be built. */
bool consul_transact(struct hashicorp *api, int64_t deadline, json_t *operations, enum right right,
                     uint64_t *index, struct error *err);

bool consul_leave(struct backend *backend, int64_t deadline, const char *id, struct error *err);
bool consul_watch_client(struct backend *backend, int64_t deadline, struct error *err);

void consul_try_rights(struct hashicorp *api, struct rights_trial *trial, int64_t deadline,
                       const struct inspection *inspection, const struct finding_sink *sink);

/* For a group's hosts. */

/* /v1/agent/checks and /v1/health/node/NAME. ERR_UNAVAILABLE unless both have every check passing.
 */
bool consul_judge_checks(json_t *agents, const json_t *servers, struct error *err);

bool consul_may_write_node(struct hashicorp *api, const char *node, int64_t deadline,
                           struct error *err);
bool consul_write_group_grant(const struct group_grantee *grantee, struct buffer *commands,
                              struct grant *grant, char user[MEMBER_NAME_MAX]);

#endif
