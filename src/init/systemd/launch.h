/* What bowout and its launcher agree on. */
#ifndef BOWOUT_INIT_SYSTEMD_LAUNCH_H
#define BOWOUT_INIT_SYSTEMD_LAUNCH_H

/* The launcher's path is that of the program which it starts, and this. */
#define LAUNCH_SUFFIX "-launch"

/* The launcher puts this before each variable's name, so that nothing acts on the variable. */
#define LAUNCH_HELD "HELD_BY_BOWOUT_"

#endif
