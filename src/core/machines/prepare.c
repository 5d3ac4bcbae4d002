/* With the slot: prove quorum, take the site's steps, and hand leadership over. A proof comes
 * before the site's steps, so that nothing is moved for a stop that would be refused. Another
 * follows them, since they take time and may do anything. */
#include "core/budget.h"
#include "core/machines/leave.h"
#include "core/machines/prove.h"

enum {
    PROVE = 1,
    MAY_LEAVE,
    AWAIT_HOST,
    BEFORE_STOP,
    GRACE,
    MAINTENANCE,
    VACATE,
    TRANSFER
};

static int begin(struct sequence *seq)
{
    budget_begin_phase(seq);
    return machine_is_due(seq, STEP_PROOF) ? PROVE : MAY_LEAVE;
}

static int on_proof(struct sequence *seq)
{
    struct verdict verdict = prove_judge(seq);
    if (!verdict.safe && !verdict.may_pass && !request_may_skip(seq->request) &&
        leave_is_below_floor(seq))
        return MAY_LEAVE; /* its refusal is the more useful one */
    if (!verdict.safe)
        return prove_refuse(seq, &verdict);
    if (!seq->request->dry_run)
        machine_say(seq, LOG_LEVEL_INFO, "%s", verdict.why);
    return MAY_LEAVE;
}

static const struct skip WITHOUT_PROOF = {STEP_PROOF, "going on without proof of quorum", MAY_LEAVE,
                                          NULL};

static int finish_dry_run(struct sequence *seq)
{
    const struct request *request = seq->request;
    size_t ranked[VIEW_MEMBERS_MAX];
    size_t count = machine_leads(seq) ? prove_rank(seq, seq->self.id, ranked) : 0;
    const char *named = seq->queue.successor;
    char plan[ERROR_TEXT_MAX] = "";
    if (seq->attempt.proof.passed)
        text_append(plan, sizeof plan, "take the slot, prove quorum, ");
    if (request->in_group)
        text_append(plan, sizeof plan, "take a place in the group, ");
    if (request->site.before_stop_ms > 0)
        text_append(plan, sizeof plan, "run --before-stop, ");
    if (request->in_group && request->maintenance)
        text_append(plan, sizeof plan, "move the client's work away, ");
    if (request->site.grace_ms > 0)
        text_append(plan, sizeof plan, "give clients %s, ",
                    duration_show(request->site.grace_ms).text);
    if (count > 0 && !seq->capabilities->hands_over_on_signal)
        text_append(plan, sizeof plan, "hand leadership to %s, ",
                    named[0] ? view_name(&seq->view, named) : seq->view.members[ranked[0]].name);
    if (machine_is_due(seq, STEP_LEAVE))
        text_append(plan, sizeof plan, "leave the cluster, ");
    if (request_stops(request) && seq->process.state == PROCESS_SERVER)
        text_append(plan, sizeof plan, "stop pid %ld, ", seq->process.mark.pid);
    return machine_finish(seq, "dry-run", "dry run: would %sand report %s as %s", plan,
                          machine_name(seq), request_stops(request) ? "done" : "drained");
}

static void withdraw(struct sequence *seq)
{
    if (!seq->changes.withdrawn)
        machine_emit(seq, EVENT_WITHDRAWN);
    seq->changes.withdrawn = true;
    if (seq->budget.interrupts > 0)
        seq->attempt.due &= ~STEP_GRACE;
}

/* In a group, clients are given their time once maintenance mode has told them to go. */
static bool is_grace_next(const struct sequence *seq)
{
    return machine_is_due(seq, STEP_GRACE) &&
           !(seq->request->in_group && machine_is_due(seq, STEP_MAINTENANCE));
}

static int choose_step(struct sequence *seq)
{
    if (seq->request->dry_run)
        return seq->attempt.bypassed ? DONE : finish_dry_run(seq);
    if (seq->request->together && !seq->attempt.host_proved)
        return AWAIT_HOST;
    if (machine_is_due(seq, STEP_BEFORE_STOP) && seq->budget.interrupts > 0)
        machine_skip(seq, STEP_BEFORE_STOP, "going on without --before-stop: told not to wait");
    if (machine_is_due(seq, STEP_BEFORE_STOP))
        return BEFORE_STOP;
    withdraw(seq);
    if (is_grace_next(seq))
        return GRACE;
    return machine_is_due(seq, STEP_MAINTENANCE) ? MAINTENANCE : TRANSFER;
}

static int check_leave(struct sequence *seq)
{
    struct verdict verdict = leave_judge(seq);
    return verdict.safe ? choose_step(seq) : machine_refuse_by(seq, CAUSE_OPTIONAL, verdict);
}

static const struct skip AS_MEMBER = {STEP_LEAVE, "keeping membership", .handle = choose_step};

static void prepare_await_host(struct sequence *seq)
{
    seq->action.stage = STAGE_PROVED;
}

/* The site's steps for another server may have taken long. */
static int on_host_proved(struct sequence *seq)
{
    seq->attempt.host_proved = true;
    budget_pass_stage(seq);
    return budget_has_yielded_long(seq) && machine_is_due(seq, STEP_PROOF) ? PROVE : MAY_LEAVE;
}

static int after_site_step(struct sequence *seq)
{
    seq->attempt.due &=
        seq->action.type == ACTION_GRACE ? ~STEP_GRACE : ~(unsigned)STEP_BEFORE_STOP;
    withdraw(seq);
    if (is_grace_next(seq))
        return GRACE;
    budget_begin_phase(seq);
    return machine_is_due(seq, STEP_PROOF) && RULE(PROOF_AFTER_SITE_STEP) ? PROVE : MAY_LEAVE;
}

static void prepare_before_stop(struct sequence *seq)
{
    seq->changes.site_steps = true;
    budget_time_site_step(seq, seq->request->site.before_stop_ms);
    machine_waiting(seq, "--before-stop to end");
}

static int on_before_stop(struct sequence *seq)
{
    if (!machine_failed(seq))
        return after_site_step(seq);
    return machine_refuse(seq, CAUSE_SITE_STEP, "before-stop",
                          "mend that, or pass --force to go on without it", "%s",
                          seq->result->error.text);
}

static int go_on_without_step(struct sequence *seq)
{
    if (seq->action.type == ACTION_BEFORE_STOP)
        machine_skip(seq, STEP_BEFORE_STOP, "going on although %s", seq->block.error.text);
    return after_site_step(seq);
}

static void prepare_grace(struct sequence *seq)
{
    seq->changes.site_steps = true;
    budget_time_site_step(seq, seq->request->site.grace_ms);
    machine_waiting(seq, "clients to move away");
}

static void prepare_maintenance(struct sequence *seq)
{
    seq->action.on = true;
}

static int after_maintenance(struct sequence *seq)
{
    seq->attempt.due &= ~(unsigned)STEP_MAINTENANCE;
    budget_begin_phase(seq);
    return MAY_LEAVE;
}

static int on_maintenance(struct sequence *seq)
{
    enum error_kind kind = seq->result->error.kind;
    seq->changes.maintenance |= kind == ERR_NONE || kind == ERR_REPLY || error_is_transient(kind);
    if (machine_failed(seq) && seq->request->in_group) /* where it is what makes a turn safe */
        seq->block.cause = CAUSE_SITE_STEP;
    if (machine_failed(seq))
        return machine_doing(seq, "turning maintenance mode on");
    if (seq->request->in_group)
        return seq->budget.interrupts > 0 ? after_maintenance(seq) : VACATE;
    machine_say(seq, LOG_LEVEL_INFO, "took the services of %s out of discovery", machine_name(seq));
    return TRANSFER;
}

static void prepare_vacate(struct sequence *seq)
{
    budget_time_site_step(seq, seq->request->site.vacate_ms);
    machine_waiting(seq, "the work of %s to move away", machine_name(seq));
}

static int on_vacated(struct sequence *seq)
{
    if (machine_failed(seq))
        return machine_refuse(seq, CAUSE_SITE_STEP, "not-vacated",
                              "raise --step-timeout if it only needs longer, or pass --force", "%s",
                              seq->result->error.text);
    machine_say(seq, LOG_LEVEL_INFO, "the cluster sends %s no more work", machine_name(seq));
    return after_maintenance(seq);
}

static int go_on_without_maintenance(struct sequence *seq)
{
    return seq->request->in_group ? after_maintenance(seq) : TRANSFER;
}

static const struct skip WITHOUT_MAINTENANCE = {
    STEP_MAINTENANCE, "going on without maintenance mode", .handle = go_on_without_maintenance};

#define AFTER_SITE_STEP (TO(PROVE) | TO(MAY_LEAVE))

static const struct state TABLE[] = {
    [START] = {"start", .handle = begin, TO(PROVE) | TO(MAY_LEAVE)},
    [PROVE] = {"prove", .machine = &MACHINE_PROVE, prove_aim, .handle = on_proof, TO(MAY_LEAVE),
               .skip = &WITHOUT_PROOF},
    [MAY_LEAVE] = {"may-leave", .handle = check_leave,
                   TO(AWAIT_HOST) | TO(BEFORE_STOP) | TO(GRACE) | TO(MAINTENANCE) | TO(TRANSFER) |
                       TO(DONE) | TO(FINISHED),
                   .skip = &AS_MEMBER},
    [AWAIT_HOST] = {"host-proved", ACTION_AWAIT_HOST, .prepare = prepare_await_host,
                    .handle = on_host_proved, TO(PROVE) | TO(MAY_LEAVE), .cause = CAUSE_HOST},
    [BEFORE_STOP] = {"before-stop", ACTION_BEFORE_STOP, .prepare = prepare_before_stop,
                     .handle = on_before_stop, TO(GRACE) | AFTER_SITE_STEP, TOLERANT,
                     CAUSE_SITE_STEP, .skip = &(const struct skip){.handle = go_on_without_step}},
    [GRACE] = {"grace", ACTION_GRACE, .prepare = prepare_grace, .handle = after_site_step,
               AFTER_SITE_STEP, TOLERANT, CAUSE_OPTIONAL,
               .skip = &(const struct skip){.handle = go_on_without_step}},
    [MAINTENANCE] = {"maintenance", ACTION_MAINTENANCE, .prepare = prepare_maintenance,
                     .handle = on_maintenance, TO(VACATE) | TO(MAY_LEAVE) | TO(TRANSFER), TOLERANT,
                     CAUSE_OPTIONAL, .skip = &WITHOUT_MAINTENANCE},
    [VACATE] = {"vacate", ACTION_VACATE, .prepare = prepare_vacate, .handle = on_vacated,
                TO(MAY_LEAVE), TOLERANT, CAUSE_SITE_STEP, .skip = &WITHOUT_MAINTENANCE},
    [TRANSFER] = {"transfer", .machine = &MACHINE_TRANSFER, .next = TO(DONE)},
};

const struct machine MACHINE_PREPARE = {"prepare", STATES(TABLE)};
