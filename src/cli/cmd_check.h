/* The check, for other commands to run. */
#ifndef BOWOUT_CLI_CMD_CHECK_H
#define BOWOUT_CLI_CMD_CHECK_H

#include "cli/cli.h"

/* Checks one server, and returns whether nothing failed. With `report` NULL it prints as `check`
 * does. Otherwise it prints nothing and gives the JSON object, which the caller owns. */
bool cmd_check_server(struct server *server, json_t **report);

#endif
