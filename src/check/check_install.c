#include "check/check.h"

#include "init/install.h"
#include "run/stop_event.h"
#include "util/duration.h"

/* A hold begins anew each time that the slot changes hands. The last of seven members sees that
 * happen six times. */
#define HOLDS_IN_A_ROW 7

int64_t check_reboot_ms(const struct settings *settings)
{
    if (settings->reboot_hold_ms >= NEVER)
        return NEVER;
    return stop_event_budget_ms(settings) + HOLDS_IN_A_ROW * settings->reboot_hold_ms;
}

#define COST_OF_HOLD                                                                               \
    "a reboot waits inside systemd's shutdown, where timers stop, no unit starts and a power-off " \
    "is refused; a restart waits with its dependents stopped; and neither can be called off"

void check_install(struct check *check, const struct init_unit *unit)
{
    struct install_gate gate;
    char fix[INIT_UNIT_MAX + 32];
    if (unit->owner != INIT_OWNER_UNIT || !install_read_gate(unit->name, &gate))
        return;
    text_format(fix, sizeof fix, "bowout install %s", unit->name);
    if (gate.outdated)
        check_add(check, "gate", FINDING_WARN, fix,
                  "an earlier release of bowout set up %s, without a gate or a hold: unless "
                  "bowout.conf sets one, a restart or reboot goes on after its wait, whatever the "
                  "cluster needs",
                  unit->name);
    else if (!gate.active)
        check_add(check, "gate", FINDING_WARN, fix,
                  "bowout-gate.service is %s, so sshd and the applications would stop while a "
                  "reboot waits for its turn",
                  gate.exists ? "not active" : "missing");
    else if (!gate.could_put_off)
        check_add(check, "gate", FINDING_WARN, "upgrade systemd to 244 or later, and install again",
                  "this systemd cannot put a wait off: " COST_OF_HOLD);
    else if (!gate.puts_off)
        check_add(check, "gate", FINDING_WARN, fix,
                  "%s is not set up to put a wait off: " COST_OF_HOLD, unit->name);
    else
        check_add(check, "gate", FINDING_OK, NULL,
                  "a reboot or restart that has to wait does so before anything stops");
    if (!gate.proves)
        check_add(check, "timer", FINDING_WARN, fix,
                  "bowout-prove.timer is not active, so a member with a hook soon stops showing as "
                  "protected, and its textfile grows stale");
    if (gate.stale)
        check_add(
            check, "stop-commands", FINDING_WARN, fix,
            "the ExecStop= of %s has changed since bowout was installed in it, and the change "
            "may have no effect until the next install",
            unit->name);
}
