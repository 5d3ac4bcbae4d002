/* The clock, randomness, and who and where we are. */
#ifndef BOWOUT_OS_SYSTEM_H
#define BOWOUT_OS_SYSTEM_H

#include "util/error.h"

/* First call of main(). On Windows it turns the arguments into UTF-8 and starts the socket
 * library; on Linux it makes sure that descriptors 0 to 2 are open. */
bool os_start(int *argc, char ***argv, struct error *err);

/* Milliseconds that never go back and that count a suspend. Every deadline is on this clock. */
int64_t os_clock_ms(void);

bool os_random(void *out, size_t size, struct error *err);

/* A word that changes at each boot of this machine, a soft one too; "" if there is none to be had.
 */
void os_boot_id(char *out, size_t size);

/* Each is "" if there is none. A clone may have the same. */
void os_host_name(char *out, size_t size);
void os_machine_id(char *out, size_t size);

/* The person who ran us (through sudo, too), or the account. */
void os_user_name(char *out, size_t size);

/* Do we run as root, or on Windows as an administrator or the system? */
bool os_is_privileged(void);
/* Can an account with fewer rights than that change this file, or put another in its place? On
 * Windows only its owner is looked at. */
bool os_is_open_to_others(const char *path);

/* A variable of our environment as UTF-8, valid until exit; NULL if it is unset or empty. */
const char *os_getenv(const char *name);

/* The absolute path of this program. */
bool os_program_path(char *out, size_t size, struct error *err);

/* Where bowout.conf is, and where local state goes, unless an option says otherwise. */
bool os_default_config_path(char *out, size_t size);
bool os_default_state_dir(char *out, size_t size);
/* Where it goes for an account that cannot write there, by its XDG_STATE_HOME and HOME, which may
 * be NULL. */
bool os_private_state_dir(const char *state_home, const char *home, char *out, size_t size);

/* A lock between threads. */
struct os_mutex;
struct os_mutex *os_mutex_new(void); /* NULL when out of memory */
void os_mutex_lock(struct os_mutex *mutex);
void os_mutex_unlock(struct os_mutex *mutex);
void os_mutex_free(struct os_mutex *mutex);

/* Gives freed memory back to the system, where the C library can. A few TLS handshakes at once
 * leave about a megabyte of it. */
void os_heap_trim(void);

#endif
