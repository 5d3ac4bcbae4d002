/* The findings that come from talking to the server and its peers. */
#include "check/check.h"
#include "check/proof.h"
#include "check/roll.h"
#include "core/judge.h"
#include "os/system.h"
#include "server/ask.h"
#include "server/records.h"

const char *check_fix_for(const struct error *err)
{
    switch (err->kind) {
    case ERR_DOWN:
        return "start the server, or give its address with --endpoint";
    case ERR_TLS:
        return "if it is the server's certificate that fails, name its CA with --cacert and a name "
               "that it is valid for with --tls-server-name; if it is ours, name one with "
               "clientAuth usage, from the CA that the server trusts, with --cert and --key; renew "
               "either if it has expired";
    case ERR_DENIED:
        return "paste the commands below, or give credentials that the server accepts: "
               "--token-file, or --user and "
               "--password-file";
    case ERR_SEALED:
        return "unseal it, and run the check again";
    case ERR_REFUSED:
        return "correct --pid, --pidfile or the endpoint, so that they name one server";
    case ERR_UNSUPPORTED:
        return "upgrade it; until then a stop event stops the server with no check";
    case ERR_USAGE:
        return "correct --backend or --endpoint";
    default:
        return "see the server's log, and that the endpoint has the right scheme and port";
    }
}

static bool check_identity(struct check *check, struct server *server, struct identity *self,
                           struct error *err)
{
    const struct target *target = &server->target;
    if (!server_identify(server, server_call_deadline(server), self, err)) {
        bool harmless = target->known_client && err->kind == ERR_DENIED;
        char fix[ERROR_TEXT_MAX];
        text_copy(fix, sizeof fix, check_fix_for(err));
        if (harmless && (target->traits & TRAIT_ISSUED_CERTIFICATE))
            text_append(fix, sizeof fix, "; name the Connect CA with --cacert");
        if (server_is_down(server))
            text_format(fix, sizeof fix,
                        "start it or, if it is gone for good, run `bowout uninstall %s`%s",
                        server_name(server),
                        server->section ? " and take its section out of bowout.conf" : "");
        check_add(check, "server", harmless ? FINDING_WARN : FINDING_FAIL, fix, "%s%s", err->text,
                  harmless ? "; a client agent leaves on its signal all the same" : "");
        return false;
    }
    const char *name = self->name[0] ? self->name : target->member;
    check_add(check, "server", FINDING_OK, NULL, "%s %s %s answers as %s",
              server->capabilities.product, self->version, self->client ? "client" : "server",
              name[0] ? name : self->id);
    if (target->unproven && !server->process)
        check_add(
            check, "endpoint", FINDING_FAIL, "if it is the server that you mean, pass --endpoint",
            "%s names %s, which is not shown to be on this host, so bowout will change nothing",
            target->origins.endpoint, target->endpoint.url);
    if (self->client && target->ops->capabilities.client_refusal)
        check_add(check, "client", FINDING_FAIL,
                  "give it a --group, or use bowout on the servers only", "%s",
                  target->ops->capabilities.client_refusal);
    return true;
}

static void advise_on(const struct member *member, char fix[ERROR_TEXT_MAX])
{
    if (member->state == MEMBER_UNSOUND)
        quorum_describe_replacing(member, fix);
    else if (member->state == MEMBER_SEALED)
        text_copy(fix, ERROR_TEXT_MAX, "unseal it");
    else if (member->state == MEMBER_UNCHECKABLE)
        text_copy(fix, ERROR_TEXT_MAX,
                  "have it advertise a client address that this host can reach, with a "
                  "certificate for that address");
    else if (member->alive)
        text_copy(fix, ERROR_TEXT_MAX,
                  "let it finish what keeps it busy, or open its client port to this host");
    else
        text_copy(fix, ERROR_TEXT_MAX,
                  "bring it back, or remove it with `bowout evict` if it is gone for good");
}

static void check_peers(struct check *check, const struct cluster_view *view,
                        const struct probe_goal *goal)
{
    bool all = true;
    for (size_t i = 0; i < view->count; i++) {
        const struct member *member = &view->members[i];
        bool unsound = member->state == MEMBER_UNSOUND;
        if ((text_equal(member->id, goal->self) && !unsound) ||
            quorum_caught_up(member, goal->barrier))
            continue;
        char fix[ERROR_TEXT_MAX];
        advise_on(member, fix);
        all = false;
        check_add(check, "peers", unsound ? FINDING_FAIL : FINDING_WARN, fix, "%s%s%s: %s",
                  member->name, member->url[0] ? " at " : "", member->url, quorum_why_not(member));
    }
    if (all && view->count > 1)
        check_add(check, "peers", FINDING_OK, NULL, "every other member is up and caught up");
}

static void check_quorum(struct check *check, const struct settings *settings,
                         const struct cluster_view *view, const struct probe_goal *goal)
{
    static const char GROW[] = "add members until there are three voters";
    size_t voters = view_voters(view);
    /* The gate and the slot have findings of their own. */
    struct stop_question question = {
        .view = view, .goal = *goal, .past_gate = true, .forecast = true};
    struct verdict verdict = judge_stop(&question);
    const struct member *self = view_find(view, goal->self);
    struct verdict whole = quorum_check_split(view);
    struct verdict enough = quorum_check_voters(view, (size_t)settings->expect_voters);
    if (!whole.safe)
        check_add(check, "split", FINDING_FAIL,
                  "decide which cluster is the right one, and join the others' members to it", "%s",
                  view->split);
    if (!enough.safe)
        check_add(check, "voters", FINDING_FAIL, enough.fix, "%s", enough.why);
    if (voters == 1 && self && self->voter)
        check_add(check, "quorum", FINDING_WARN, GROW,
                  "this is the only voter, so every stop is an outage");
    else if (voters == 2 && self && self->voter && quorum_count(view, goal->barrier, goal->self))
        check_add(check, "quorum", FINDING_WARN, GROW,
                  "with two voters, neither can stop without an outage, so every drain is refused");
    else if (verdict.safe)
        check_add(check, "quorum", FINDING_OK, NULL, "it holds without this member (%zu voters)",
                  voters);
    else if (whole.safe)
        check_add(check, "quorum", FINDING_FAIL, verdict.fix, "a drain would be refused: %s",
                  verdict.why);
}

/* Where the owner has said what keeps its turn from ending, the usual advice would mislead. */
static bool check_roll(struct check *check, struct server *server, const struct cluster_view *view,
                       const struct slot *slot, const char *detail)
{
    struct protection protection;
    struct roll roll;
    struct error ignored;
    const struct member *owner = view_find(view, slot->record.owner_id);
    struct roll_facts facts = {.view = view,
                               .slot = slot,
                               .protection = &protection,
                               .owner_healthy = owner && quorum_caught_up(owner, 0),
                               .now = calendar_now_ms() / 1000};
    if (!owner ||
        !records_read_protection(server, server_call_deadline(server), &protection, &ignored))
        return false;
    (void)roll_read(server, &facts, &roll, &ignored);
    if (roll.halted[0] && slot->record.kind != SLOT_SHUTDOWN)
        check_add(check, "slot", FINDING_WARN,
                  "mend that on its host; then repeat its `guard`, or run `bowout resume` there if "
                  "the turn does not end by itself",
                  "%s, and the roll has halted: %s", detail, roll.halted);
    else if (roll.is_resuming)
        check_add(check, "slot", FINDING_WARN,
                  "its turn ends by itself once it is back; if that does not come, mend the cause",
                  "%s, and has come as far as %s%s%s", detail, roll.phase, roll.why[0] ? ": " : "",
                  roll.why);
    else
        return false;
    return true;
}

/* If it cannot be read, the backend's trial of our rights says so. */
static void check_slot(struct check *check, struct server *server, const struct identity *self,
                       const struct cluster_view *view)
{
    struct slot slot;
    struct error ignored;
    char detail[ERROR_TEXT_MAX];
    char fix[ERROR_TEXT_MAX];
    if (!server_read_slot(server, server_call_deadline(server), &slot, &ignored))
        return;
    if (slot.state == SLOT_FREE) {
        check_add(check, "slot", FINDING_OK, NULL, "it is free");
        return;
    }
    slot_describe(&slot, detail, sizeof detail);
    if (check_roll(check, server, view, &slot, detail))
        return;
    char boot[BOOT_ID_MAX];
    os_boot_id(boot, sizeof boot);
    if (slot_owned_by(&slot, self->id) && slot.record.kind == SLOT_DRAIN && boot[0] &&
        slot.record.boot[0] && !text_equal(slot.record.boot, boot)) {
        check_add(check, "slot", FINDING_FAIL,
                  "run `bowout resume`; `bowout install` has that done after every reboot",
                  "%s, from before this host's last boot, so no other member can take a turn",
                  detail);
        return;
    }
    slot_describe_fix(&slot, view, fix, sizeof fix);
    check_add(check, "slot", slot.state == SLOT_OWNED ? FINDING_WARN : FINDING_FAIL, fix, "%s",
              detail);
}

struct examination {
    struct check *check;
    struct server *server;
};

static void add_finding(void *context, const char *name, enum finding_level level,
                        const char *detail, const char *fix)
{
    check_add(((struct examination *)context)->check, name, level, fix, "%s", detail);
}

static void add_denial(void *context, const char *name, enum finding_level level,
                       const char *detail, const struct grant *grant)
{
    const struct examination *examination = context;
    struct buffer fix = {.limit = CHECK_FIX_MAX};
    check_write_grant(examination->server, grant, &fix);
    check_add(examination->check, name, level, buffer_text(&fix), "%s", detail);
    buffer_free(&fix);
}

static bool check_members(struct check *check, struct server *server, const struct identity *self,
                          struct cluster_view *view)
{
    struct probe_goal goal = {.settled = quorum_settled_all};
    struct error err;
    if (!proof_probe(server, self, &goal, view, &err)) {
        check_add(check, "members", FINDING_FAIL, check_fix_for(&err), "%s", err.text);
        return false;
    }
    check_peers(check, view, &goal);
    check_quorum(check, &server->settings, view, &goal);
    if (!proof_reaches_enough(server, view, &goal, &err))
        check_add(check, "proof", FINDING_FAIL, PROOF_OPEN_THE_PORTS, "%s", err.text);
    check_slot(check, server, self, view);
    check_site_members(check, server, view);
    return true;
}

void check_cluster(struct check *check, struct server *server)
{
    struct identity self;
    struct cluster_view view;
    struct error err;
    if (!proof_finds_files(server, &err))
        check_add(check, "stop-files", FINDING_FAIL,
                  "give its whole path; for a wrapper, put it outside /home and /tmp, and let the "
                  "server's account read it",
                  "%s", err.text);
    bool answers = check_identity(check, server, &self, &err);
    if (!answers && (err.kind != ERR_DENIED || server->target.known_client))
        return;
    net_keep_connections(server->net);
    bool has_view = answers && !self.client && check_members(check, server, &self, &view);
    struct finding_sink sink = {add_finding, &(struct examination){check, server}, add_denial};
    proof_inspect(server, answers ? &self : NULL, has_view ? &view : NULL, false, &sink);
    net_close_connections(server->net);
}
