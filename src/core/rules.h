/* RULE(NAME) marks a rule that safety rests on. In bowout it is the constant true. The simulator
 * lists them all, and its own build of the core can switch each off, to show that it notices. */
#ifndef BOWOUT_CORE_RULES_H
#define BOWOUT_CORE_RULES_H

#include <stdbool.h>

#ifdef BOWOUT_SWITCHABLE_RULES
bool rule_is_on(const char *name);
#define RULE(name) rule_is_on(#name)
#else
#define RULE(name) true
#endif

#endif
