#include "run/hold_note.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "os/file.h"
#include "os/system.h"
#include "server/ownership.h"
#include "state/report.h"
#include "state/slot_codec.h"
#include "util/duration.h"
#include "util/log.h"

#define PREFIX "stop-"
#define GIVER_SUFFIX ".by"
#define PROCEED_ADVICE "`bowout proceed` lets it go, at the risk of an outage"
#define NOTE_MAX ((size_t)16 << 10)

static const char *const SUFFIXES[] = {
    [PERMIT_NONE] = ".waits",
    [PERMIT_SERVER] = ".go",
    [PERMIT_HOST] = ".go-all",
};

static char *encode(const struct hold_note *note)
{
    json_t *json = json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:s, s:I, s:b, s:b, s:b}", "writer",
        mark_encode(&note->writer), "server", report_string(note->server), "member",
        report_string(note->member), "member_id", report_string(note->member_id), "endpoint",
        report_string(note->endpoint), "reason", report_string(note->reason), "waiting_for",
        report_string(note->waiting_for), "since", note->since, "until", (json_int_t)note->until,
        "held", note->held, "can_cancel", note->can_cancel, "put_off", note->put_off);
    char *text = json ? json_dumps(json, JSON_COMPACT) : NULL;
    json_decref(json);
    return text;
}

static bool decode(const struct buffer *text, struct hold_note *note)
{
    json_t *json = json_loadb(buffer_text(text), text->length, 0, NULL);
    json_int_t until = json_integer_value(json_object_get(json, "until"));
    *note = (struct hold_note){.until = duration_min(duration_max(until, 0), NEVER),
                               .held = json_is_true(json_object_get(json, "held")),
                               .can_cancel = json_is_true(json_object_get(json, "can_cancel")),
                               .put_off = json_is_true(json_object_get(json, "put_off"))};
    report_read_text(json, "server", note->server, sizeof note->server);
    report_read_text(json, "member", note->member, sizeof note->member);
    report_read_text(json, "member_id", note->member_id, sizeof note->member_id);
    report_read_text(json, "endpoint", note->endpoint, sizeof note->endpoint);
    report_read_text(json, "reason", note->reason, sizeof note->reason);
    report_read_text(json, "waiting_for", note->waiting_for, sizeof note->waiting_for);
    report_read_text(json, "since", note->since, sizeof note->since);
    json_t *writer = json_object_get(json, "writer");
    bool ok = writer && mark_decode(writer, &note->writer) && note->writer.pid > 0;
    json_decref(json);
    return ok;
}

static bool list_note(void *stems, const char *name)
{
    return !text_starts_with(name, PREFIX) ||
           (buffer_append(stems, name, strcspn(name, ".")) && buffer_append(stems, "", 1));
}

typedef void note_visitor(void *context, struct state_store *place, const struct hold_note *note);

/* Calls `visit` with each note in the store's folder, whether or not its writer lives. */
static void each_note(const struct state_store *store, note_visitor *visit, void *context)
{
    struct buffer stems = {.limit = NOTE_MAX};
    struct error ignored;
    struct os_impersonation *impersonation =
        store->folder[0] ? store_impersonate(store, &ignored) : NULL;
    if (impersonation)
        (void)os_folder_list(store->folder, list_note, &stems, &ignored);
    os_impersonation_end(impersonation);
    struct state_store place = *store;
    for (size_t at = 0; at < stems.length; at += strlen(stems.data + at) + 1) {
        struct buffer text = {.limit = NOTE_MAX};
        struct hold_note note;
        bool ok =
            text_format(place.stem, sizeof place.stem, "%s/%s", store->folder, stems.data + at);
        for (size_t i = 0; ok && i < COUNT_OF(SUFFIXES) && text.length == 0; i++)
            ok = store_read_file(&place, SUFFIXES[i], &text, &ignored);
        if (ok && decode(&text, &note))
            visit(context, &place, &note);
        buffer_free(&text);
    }
    buffer_free(&stems);
}

static void each_note_of_host(const struct state_store *store, note_visitor *visit, void *context)
{
    struct state_store common;
    store_at(&common, os_folder_of_boot());
    each_note(&common, visit, context);
    if (store)
        each_note(store, visit, context);
}

void hold_note_remove(struct state_store *place)
{
    struct error error;
    for (size_t i = 0; place->stem[0] && i < COUNT_OF(SUFFIXES); i++)
        if (!store_write_file(place, SUFFIXES[i], NULL, &error))
            log_debug("%s", error.text);
    if (place->stem[0])
        (void)store_write_file(place, GIVER_SUFFIX, NULL, &error);
    place->stem[0] = '\0';
}

static void sweep(void *context, struct state_store *place, const struct hold_note *note)
{
    (void)context;
    if (!ownership_mark_runs(&note->writer))
        hold_note_remove(place);
}

static bool write_first(struct state_store *place, const struct hold_note *note, const char *text,
                        struct error *err)
{
    each_note(place, sweep, NULL);
    if (!place->folder[0] ||
        !text_format(place->stem, sizeof place->stem, "%s/" PREFIX "%ld-%" PRIu64, place->folder,
                     note->writer.pid, note->writer.start))
        place->stem[0] = '\0';
    if (store_write_file(place, SUFFIXES[PERMIT_NONE], text, err))
        return true;
    place->stem[0] = '\0';
    return false;
}

bool hold_note_write(const struct server *server, const struct hold_note *note,
                     struct state_store *place, struct error *err)
{
    char *text = encode(note);
    if (!text)
        return error_set(err, ERR_SYSTEM, "out of memory");
    bool ok = false;
    if (place->stem[0]) {
        ok = store_write_file(place, SUFFIXES[PERMIT_NONE], text, err);
    } else {
        store_at(place, os_folder_of_boot());
        ok = write_first(place, note, text, err);
    }
    if (!place->stem[0]) {
        *place = server->store;
        ok = write_first(place, note, text, err);
    }
    free(text);
    return ok;
}

enum permit hold_note_permit(const struct state_store *place)
{
    char path[OS_PATH_MAX];
    struct error ignored;
    for (enum permit permit = PERMIT_HOST; permit != PERMIT_NONE; permit--)
        if (place->stem[0] && store_path(place, SUFFIXES[permit], path, &ignored) &&
            os_file_exists(path))
            return permit;
    return PERMIT_NONE;
}

void hold_note_giver(const struct state_store *place, char user[USER_NAME_MAX])
{
    struct buffer text = {.limit = USER_NAME_MAX};
    struct error ignored;
    (void)store_read_file(place, GIVER_SUFFIX, &text, &ignored);
    text_copy_printable(user, USER_NAME_MAX, buffer_text(&text));
    buffer_free(&text);
}

bool hold_note_give_permit(const struct state_store *place, enum permit permit, struct error *err)
{
    char from[OS_PATH_MAX];
    char to[OS_PATH_MAX];
    if (!store_path(place, SUFFIXES[PERMIT_NONE], from, err) ||
        !store_path(place, SUFFIXES[permit], to, err))
        return false;
    char user[USER_NAME_MAX];
    os_user_name(user, sizeof user);
    if (os_file_exists(from))
        (void)store_write_file(place, GIVER_SUFFIX, user, err); /* only the history needs it */
    struct os_impersonation *impersonation = store_impersonate(place, err);
    bool ok = impersonation &&
              (os_file_rename(from, to, err) || err->kind == ERR_NOT_FOUND || os_file_exists(to));
    os_impersonation_end(impersonation);
    return ok;
}

static void gather(void *context, struct state_store *place, const struct hold_note *note)
{
    struct hold_notes *found = context;
    for (size_t i = 0; i < found->count; i++)
        if (text_equal(found->places[i].stem, place->stem))
            return;
    if (found->count == HOLD_NOTES_MAX || !ownership_mark_runs(&note->writer))
        return;
    found->notes[found->count] = *note;
    found->places[found->count++] = *place;
}

void hold_notes_gather(struct hold_notes *found, const struct state_store *store)
{
    each_note_of_host(store, gather, found);
}

static bool is_about(const struct hold_note *note, const char *id, const char *endpoint)
{
    return (id[0] && text_equal(note->member_id, id)) ||
           (endpoint[0] && text_equal(note->endpoint, endpoint));
}

static const char *id_of(const struct server *server)
{
    return server->member_id[0] ? server->member_id : server->state.self.id;
}

bool hold_note_is_about(const struct hold_note *note, const struct server *server)
{
    return is_about(note, id_of(server), server->target.endpoint.url);
}

struct search {
    const char *id;
    const char *endpoint;
    struct hold_note *found;
};

static void match(void *context, struct state_store *place, const struct hold_note *note)
{
    struct search *search = context;
    (void)place;
    if (!search->found->held && is_about(note, search->id, search->endpoint) &&
        ownership_mark_runs(&note->writer))
        *search->found = *note;
}

void hold_note_find(const struct state_store *store, const char *id, const char *endpoint,
                    struct hold_note *note)
{
    *note = (struct hold_note){0};
    each_note_of_host(store, match, &(struct search){id, endpoint, note});
}

void hold_note_of(const struct server *server, struct hold_note *note)
{
    hold_note_find(&server->store, id_of(server), server->target.endpoint.url, note);
}

void hold_note_describe(const struct hold_note *note, char *out, size_t size)
{
    text_format(out, size, "the stop of %s (%s) is %s%swaiting for %s", note->member, note->reason,
                note->held ? "held, " : "", note->put_off ? "put off, " : "", note->waiting_for);
}

const char *hold_note_advice(const struct hold_note *note)
{
    return note->can_cancel ? "`bowout cancel` calls it off, and " PROCEED_ADVICE : PROCEED_ADVICE;
}

json_t *hold_note_report(const struct hold_note *note)
{
    if (!note->writer.pid)
        return json_null();
    int64_t left = duration_max(note->until - os_clock_ms(), 0);
    return json_pack(
        "{s:o, s:o, s:I, s:o, s:b, s:b, s:o, s:o, s:o, s:s}", "server", report_string(note->server),
        "member", report_string(note->member), "pid", (json_int_t)note->writer.pid, "reason",
        report_string(note->reason), "held", note->held, "put_off", note->put_off, "waiting_for",
        report_string(note->waiting_for), "since", report_string(note->since), "left_ms",
        note->until < NEVER ? json_integer(left) : json_null(), "fix", hold_note_advice(note));
}
