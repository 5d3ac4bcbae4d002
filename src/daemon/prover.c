#include "daemon/prover.h"

#include "daemon/metrics.h"
#include "run/history_writer.h"
#include "run/registration.h"
#include "server/local_servers.h"
#include "util/log.h"

void prover_report(struct server *server, const struct proof *proof)
{
    char before[ERROR_TEXT_MAX];
    struct error err;
    bool failed = proof->result == PROOF_FAILED;
    if (proof->result == PROOF_UNDECIDED) {
        log_debug("no proof of %s: %s", server_name(server), proof->cause.text);
        return;
    }
    proof_read_note(&server->store, before);
    if (failed || before[0])
        proof_note(server, proof);
    if (failed && !text_equal(before, proof->cause.text))
        log_warning("%s is not protected, and `bowout check` prints the fix: %s",
                    server_name(server), proof->cause.text);
    else if (!failed && before[0])
        log_info("%s is protected again", server_name(server));
    const char *id = proof->self.id[0] ? proof->self.id : server->state.self.id;
    if (server->backend && id[0] &&
        !registration_report_proof(server, id, &proof->view, failed ? proof->cause.text : "", &err))
        log_write(failed || err.kind == ERR_INTERRUPTED ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARNING,
                  "could not tell the cluster of this member's proof: %s", err.text);
}

enum proof_result prover_prove(struct server *server)
{
    struct proof proof;
    if (server->group) /* a group keeps no list of who is protected */
        return PROOF_PASSED;
    proof_make(server, &proof);
    prover_report(server, &proof);
    return proof.result;
}

/* Nothing else of bowout's runs for a server that has failed to start. A unit also fails when its
 * server has to be killed, which halts no restart or reboot. */
static void report_failed_start(struct server *server)
{
    struct init_unit unit;
    struct error ignored;
    char why[INIT_UNIT_MAX + 32];
    long pid = 0;
    if (!server->installation || !server->state.drained ||
        !init_find_unit(server->installation->unit, &unit, &pid, &ignored) || !unit.failed ||
        !server->state.local_history.signalled ||
        init_read_stop_reason(unit.name) != INIT_STOP_NONE)
        return;
    text_format(why, sizeof why, "%s has failed, and its server is down", unit.name);
    history_writer_fail(server, why);
}

static void serve(struct server *server)
{
    const char *set_up = registration_set_up(server);
    if (server_is_down(server))
        report_failed_start(server);
    else if (text_equal(set_up, "hook") || text_equal(set_up, "pod"))
        prover_prove(server);
    else
        return;
    metrics_refresh_textfile(server);
}

bool prover_run(const struct server_choice *choice, struct error *err)
{
    struct local_servers local_servers;
    struct settings settings;
    server_settings(choice, &settings);
    bool ok = local_servers_open(choice, &local_servers, err);
    for (size_t i = 0; ok && i < local_servers.count; i++)
        if (local_servers.servers[i]->installation || settings_single_out_server(&settings))
            serve(local_servers.servers[i]);
    local_servers_close(&local_servers);
    return ok;
}
