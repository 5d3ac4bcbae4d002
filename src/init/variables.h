/* The variables that a unit's own stop hook would get, for root's processes outside that unit.
 * Only what root alone can have set is among them. */
#ifndef BOWOUT_INIT_VARIABLES_H
#define BOWOUT_INIT_VARIABLES_H

#include <stdbool.h>
#include <stddef.h>

struct init_variables;

/* Reads nothing yet. NULL if we are not root, the system's services have no such variables, or
 * memory runs out. Each function below takes NULL for a unit with no variables. */
struct init_variables *init_variables_new(const char *unit);
void init_variables_free(struct init_variables *variables);

/* Reads the unit's files of variables. The manager is asked about the unit at most once a minute,
 * and its last answer stands while it gives no other. */
void init_variables_read(struct init_variables *variables);

/* NULL if the variable is unset or empty. Otherwise the value lasts until the next read, and
 * `origin` is set to the variable's name and its file. */
const char *init_variables_get(const struct init_variables *variables, const char *name,
                               char *origin, size_t size);

/* As os_getenv(), but NULL for a value that the unit had too at the first read. A hook inherits
 * such a copy, which must not hide a later change of the unit's file. */
const char *init_variables_get_own(const struct init_variables *variables, const char *name);

/* Takes a variable out of our own environment, since no unit would inherit it from us. Returns
 * whether it was set. On Windows, whose services share the machine's variables, it does nothing. */
bool init_variables_drop_own(const char *name);

#endif
