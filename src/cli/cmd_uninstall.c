#include "cli/cli.h"
#include "init/install.h"
#include "os/system.h"
#include "run/registration.h"
#include "run/waiter.h"
#include "server/ask.h"
#include "server/memory.h"
#include "server/records.h"
#include "util/log.h"

#define SHOWN_MAX ((size_t)1024 * 1024)

/* A wait that went on without this server's protection could take it down out of turn. */
static bool call_wait_off(const struct invocation *invocation, bool *changed, struct error *err)
{
    const struct settings *settings = &invocation->settings;
    struct turn_record waiting;
    char user[USER_NAME_MAX];
    os_user_name(user, sizeof user);
    if (!sources_installation(&invocation->sources, invocation->operands[0]) ||
        !waiter_cancel(user, true, &waiting, err) || waiting.ask_count == 0)
        return true;
    for (size_t i = 0; i < waiting.ask_count; i++)
        log_warning("%s waits for its turn, and %s called off: ask for it again if it is still "
                    "wanted",
                    ask_title(&waiting.asks[i]).text, settings->dry_run ? "would be" : "is now");
    *changed = !settings->dry_run;
    return settings->dry_run || (waiter_cancel(user, false, &waiting, err) &&
                                 waiter_await_cancel(os_clock_ms() + settings->timeout_ms, err));
}

/* Its options, and so its credentials, were read before its files went. */
static struct server *open_former(const struct invocation *invocation, struct error *err)
{
    struct server_choice choice = invocation->choice;
    const char *name = invocation->operands[0];
    const struct installation *was = sources_installation(choice.sources, name);
    text_copy(choice.unit, sizeof choice.unit, was && was->unit[0] ? was->unit : name);
    struct server *server = server_open(&choice, err);
    if (!server || server->process || was)
        return server;
    /* With no service manager, it is a name as --server takes it. */
    server_close(server);
    choice.unit[0] = '\0';
    text_copy(choice.name, sizeof choice.name, name);
    return server_open(&choice, err);
}

/* A textfile that nothing renews would raise an alert for ever. */
static void withdraw(struct server *server, bool was_installed)
{
    struct error err;
    bool is_known = server->process || (was_installed && server->state.self.id[0]);
    if (is_known && !registration_withdraw(server, &err) && was_installed)
        log_warning("could not tell the cluster that this member is no longer protected (%s): "
                    "repeat this command once the server runs",
                    err.text);
    if (was_installed && server->settings.textfile &&
        !os_file_remove(server->settings.textfile, &err))
        log_warning("%s", err.text);
}

/* A member whose proof is old or has failed still has bowout, which may need the records again. */
static void list_users(const struct cluster_view *view, const struct protection *protection,
                       const char *own_id, char *out, size_t size)
{
    out[0] = '\0';
    for (const struct member *it = view->members; it < view->members + view->count; it++) {
        const struct protection_entry *entry = protection_find(protection, it->id);
        if (entry && !text_equal(it->id, own_id) &&
            (entry->set_up[0] || entry->waiting_until >= calendar_now_ms() / 1000))
            text_append(out, size, "%s%s", out[0] ? ", " : "", it->name);
    }
}

/* Keys that are still in use are no failure, so that one playbook serves all members. A slot that
 * exists is a turn or a freeze, and is never removed. */
static bool purge(struct server *server, bool dry_run, struct buffer *shown, bool *changed,
                  struct error *err)
{
    struct cluster_view view;
    struct protection protection;
    struct slot slot;
    char words[ERROR_TEXT_MAX];
    size_t removed = 0;
    char own_id[MEMBER_ID_MAX];
    if (server->group)
        return buffer_append_text(shown,
                                  "Kept the group's keys, since it has no list of its hosts\n");
    text_copy(own_id, sizeof own_id, server_ask_ahead(server));
    if (!server_find_way_in(server, err) ||
        !server->backend->ops->cluster.view(server->backend, server_call_deadline(server), &view,
                                            err) ||
        !server_read_slot(server, server_call_deadline(server), &slot, err) ||
        !records_read_protection(server, server_call_deadline(server), &protection, err))
        return error_wrap(err, "bowout's keys stay in the cluster");
    list_users(&view, &protection, own_id, words, sizeof words);
    if (words[0])
        return buffer_format(
            shown, "Kept bowout's keys in the cluster, since it is still set up for %s\n", words);
    if (slot.state != SLOT_FREE) {
        slot_describe(&slot, words, sizeof words);
        return error_set(err, ERR_REFUSED,
                         "bowout's keys stay in the cluster, since %s: end that with `bowout "
                         "resume`, `thaw` or `unlock`, and repeat this command",
                         words);
    }
    if (dry_run)
        return buffer_append_text(shown, "Would remove bowout's keys from the cluster\n");
    if (!records_purge(server, &removed, err))
        return error_wrap(err, "not all of bowout's keys were removed from the cluster");
    *changed |= removed > 0;
    return removed == 0 || buffer_append_text(shown, "Removed bowout's keys from the cluster\n");
}

int cmd_uninstall(struct invocation *invocation)
{
    const struct settings *settings = &invocation->settings;
    struct buffer shown = {.limit = SHOWN_MAX};
    struct error err;
    struct error purging = {0};
    const char *name = invocation->operands[0];
    bool changed = false;
    bool called_off = false;
    bool removed = call_wait_off(invocation, &called_off, &err) &&
                   install_remove(name, settings->dry_run, &shown, &changed, &err);
    /* With no service manager there is nothing installed, but a server may be remembered. */
    bool goes_on = removed || err.kind == ERR_UNSUPPORTED;
    bool ok = removed || (goes_on && settings->purge);
    changed |= called_off;
    struct server *server = ok ? open_former(invocation, &purging) : NULL;
    if (server && !settings->dry_run)
        withdraw(server, sources_installation(&invocation->sources, name) != NULL);
    if (ok && settings->purge &&
        !(server && purge(server, settings->dry_run, &shown, &changed, &purging))) {
        err = purging;
        if (!settings->dry_run)
            error_wrap(&err, "%s is uninstalled", name);
        ok = goes_on = false;
    }
    server_close(server);
    if (goes_on && memory_forget(settings, name) > 0) {
        buffer_format(&shown, "%s that this host has %s\n",
                      settings->dry_run ? "Would forget" : "Forgot", name);
        changed |= !settings->dry_run;
        ok = true;
    }
    json_t *object = ok ? cmd_install_report(invocation, &shown, changed, "uninstalled") : NULL;
    if (ok && settings->json)
        cli_print_json(object);
    buffer_free(&shown);
    if (!ok && err.kind == ERR_NOT_FOUND)
        err.kind = ERR_USAGE;
    return ok ? EXIT_DONE : cli_fail(invocation, &err);
}
