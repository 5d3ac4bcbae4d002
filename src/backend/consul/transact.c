#include "backend/consul/consul.h"

bool consul_transact(struct hashicorp *api, int64_t deadline, json_t *operations, enum right right,
                     uint64_t *index, struct error *err)
{
    if (!operations)
        return error_set(err, ERR_SYSTEM, "there is no room for the request");
    struct call call = {
        .method = "PUT", .path = "/v1/txn", .body = operations, .right = right, .also = 409};
    struct answer answer;
    bool done = routes_call(api, &call, deadline, &answer, err) &&
                answer_close(&answer, consul_read_txn(answer.json, index, err), err);
    json_decref(operations);
    return done;
}
