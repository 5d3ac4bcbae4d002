/* What the host has before an install or uninstall changes it. */
#ifndef BOWOUT_INIT_SYSTEMD_INSTALL_SURVEY_H
#define BOWOUT_INIT_SYSTEMD_INSTALL_SURVEY_H

#include "init/systemd/install_gate.h"

/* Lays a unit's files over `stock`, but for our drop-in. */
bool install_survey_unit(const char *unit, struct systemd_settings *stock, struct error *err);

/* What the host's servers but this one need of the gate. */
struct gate_needs install_survey_others(const char *service);

/* As install_gate_fill() wants them. */
bool install_survey_targets(int64_t limits_ms[GATE_TARGET_COUNT], struct error *err);

#endif
