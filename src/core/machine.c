#include "core/machine.h"

const struct state *machine_state(const struct sequence *seq, size_t outward)
{
    const struct frame *frame = &seq->frames[seq->depth - 1 - outward];
    return &frame->machine->states[frame->state];
}

bool machine_has_trait(const struct sequence *seq, enum trait trait)
{
    for (size_t i = 0; i < seq->depth; i++)
        if (machine_state(seq, i)->traits & trait)
            return true;
    return false;
}

int machine_fail(struct sequence *seq, enum cause cause, const struct error *error)
{
    bool passing = error_is_transient(error->kind) || error->kind == ERR_CONFLICT;
    seq->block = (struct block){.cause = cause, .error = *error, .passing = passing};
    return BLOCKED;
}

int machine_refuse_by(struct sequence *seq, enum cause cause, struct verdict verdict)
{
    seq->block = (struct block){.cause = cause, .code = verdict.code};
    error_set(&seq->block.error, ERR_REFUSED, "%s", verdict.why);
    text_copy(seq->block.fix, sizeof seq->block.fix, verdict.fix);
    return BLOCKED;
}

int machine_fail_transfer(struct sequence *seq, enum cause cause, const struct error *error,
                          const char *from)
{
    machine_fail(seq, cause, error);
    seq->outcome.transfer = error->kind == ERR_UNSUPPORTED ? TRANSFER_UNSUPPORTED : TRANSFER_FAILED;
    if (error->kind != ERR_DENIED && error->kind != ERR_UNSUPPORTED) {
        seq->block.error.kind = ERR_UNAVAILABLE;
        seq->block.code = "handoff-failed";
    }
    return machine_doing(seq, "could not hand leadership over from %s", from);
}

int machine_finish(struct sequence *seq, const char *code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    text_vformat(seq->outcome.why, sizeof seq->outcome.why, format, args);
    va_end(args);
    seq->outcome.exit_code = EXIT_DONE;
    seq->outcome.code = code;
    machine_say(seq, LOG_LEVEL_INFO, "%s", seq->outcome.why);
    return FINISHED;
}

void machine_say(const struct sequence *seq, enum log_level level, const char *format, ...)
{
    if (!seq->narrator.say)
        return;
    char line[LOG_LINE_MAX];
    va_list args;
    va_start(args, format);
    text_vformat(line, sizeof line, format, args);
    va_end(args);
    seq->narrator.say(seq->narrator.context, level, line);
}

bool machine_is_due(const struct sequence *seq, unsigned steps)
{
    return seq->attempt.due & steps;
}

void machine_waiting(struct sequence *seq, const char *format, ...)
{
    struct action *action = &seq->action;
    if (action->waiting_for[0]) /* the run's own wait says more than a short one within it */
        return;
    va_list args;
    va_start(args, format);
    text_vformat(action->waiting_for, sizeof action->waiting_for, format, args);
    va_end(args);
    action->waiting_until = action->deadline;
}

bool machine_failed(const struct sequence *seq)
{
    return seq->result->error.kind != ERR_NONE;
}

void machine_take_identity(struct sequence *seq)
{
    seq->self = *seq->result->identity;
    seq->process = *seq->result->process;
    seq->silence = seq->result->error;
    seq->named_peers = seq->result->named_peers;
    seq->in_maintenance |= seq->result->in_maintenance;
    if (machine_failed(seq) && seq->request->known_client && !seq->self.id[0])
        seq->self = (struct identity){
            .client = true, .leaves_on_terminate = true, .leaves_on_interrupt = true};
    seq->self.client |= seq->request->in_group;
}

void machine_take_leader(struct sequence *seq, const char *id)
{
    text_copy(seq->view.leader, sizeof seq->view.leader, id);
    text_copy(seq->outcome.leader, sizeof seq->outcome.leader, view_name(&seq->view, id));
}

const char *machine_turn_word(const struct sequence *seq)
{
    return seq->request->in_group ? "its place in the group" : "the slot";
}

const char *machine_name(const struct sequence *seq)
{
    if (seq->self.name[0])
        return seq->self.name;
    return seq->self.id[0] ? seq->self.id : "the server";
}

const struct member *machine_self(const struct sequence *seq)
{
    return view_find(&seq->view, seq->self.id);
}

bool machine_leads(const struct sequence *seq)
{
    return seq->self.id[0] && text_equal(seq->view.leader, seq->self.id);
}

bool machine_is_silent(const struct sequence *seq)
{
    return seq->silence.kind != ERR_NONE;
}
