/* The files of the local state. A member's file is named for the endpoint at which it was first
 * met, and found by what it holds, so that every spelling of an address leads to the same one. */
#ifndef BOWOUT_STATE_STORE_H
#define BOWOUT_STATE_STORE_H

#include "os/file.h"
#include "state/state.h"

/* Where one member's files are. */
struct state_store {
    char endpoint[ENDPOINT_URL_MAX];
    char folder[OS_PATH_MAX];
    char stem[OS_PATH_MAX]; /* add a suffix to make a path; "" if there is no folder to be had */
    os_account chosen_by;   /* the account that chose the folder */
};

/* Sets the folder (NULL: the system's default), and no file in it. Touches nothing. */
void store_at(struct state_store *store, const char *folder);

/* The same, with the file that is named for the endpoint. */
void store_locate(struct state_store *store, const char *folder, const struct endpoint *endpoint);

/* What is known of a server, to tell its file by. Any may be NULL or "". */
struct store_clues {
    const char *id;
    const struct server_record *server;
    const struct endpoint *endpoint;
};

/* Points the store at that server's file in its folder, or at a name for a new one. */
void store_find(struct state_store *store, const struct store_clues *clues);

/* The path of the file with that suffix. */
bool store_path(const struct state_store *store, const char *suffix, char path[OS_PATH_MAX],
                struct error *err);

/* Whose word the store's files are: the account that chose the folder, else the one that owns it.
 */
os_account store_account(const struct state_store *store);

/* Takes that account's rights, with which the folder is to be used. The caller ends that. */
struct os_impersonation *store_impersonate(const struct state_store *store, struct error *err);

/* The text of the file with that suffix. A missing file reads as an empty one, and with no text
 * the file is removed. */
bool store_read_file(const struct state_store *store, const char *suffix, struct buffer *text,
                     struct error *err);
bool store_write_file(const struct state_store *store, const char *suffix, const char *text,
                      struct error *err);

/* A missing file gives an empty state and succeeds; an unreadable one gives it and fails.
 * Here and below, a file that another machine wrote has been through state_forget_member(). */
bool store_load(const struct state_store *store, struct local_state *state, struct error *err);

/* Calls `visit` with each state in the store's folder that can be read, and its own store. */
typedef void store_visitor(void *context, const struct state_store *store,
                           const struct local_state *state);
void store_each(const struct state_store *store, store_visitor *visit, void *context);

/* Reads the file, lets `change` alter the state, and writes it back if it differs, under a lock so
 * that two runs lose nothing of each other's. `state` is left as it was stored. */
typedef void store_change(struct local_state *state, const void *context);
bool store_update(const struct state_store *store, struct local_state *state, store_change *change,
                  const void *context, struct error *err);

/* Merges into the store's file, and removes, all other files of the member `id` in the folder of
 * `from`. Release 0.1.0 kept one for each spelling of an endpoint, and for each account. A file
 * from another machine gives only what state_forget_member() leaves. */
void store_absorb(const struct state_store *store, const struct state_store *from, const char *id);

/* The address from which this machine calls `host`, or else its peers; "" if it has none. */
void store_own_address(const struct local_state *state, const char *host,
                       char out[GROUP_ADDRESS_MAX]);
bool store_is_own_address(const char *address);

/* Could the state be written now? Writes nothing. */
bool store_check(const struct state_store *store, struct error *err);

/* The lock on drains of the member `id` or, for NULL, of whichever has this file. Never waits:
 * ERR_CONFLICT if it is held. */
struct os_lock *store_lock_drain(const struct state_store *store, const char *id,
                                 struct error *err);

/* The names and ids that were evicted from here. Only by them can a repeat of the command be told
 * from a misspelt name. */
bool store_was_evicted(const struct state_store *store, const char *name_or_id);
void store_note_eviction(const struct state_store *store, const char *id, const char *name);

#endif
