# The simulator has its own build of the core, in which each rule can be switched off.
if !WINDOWS
check_LIBRARIES = tests/sim/libsim.a
tests_sim_libsim_a_CPPFLAGS = $(AM_CPPFLAGS) -DBOWOUT_SWITCHABLE_RULES
tests_sim_libsim_a_SOURCES = $(CORE_SOURCES) \
	tests/sim/calls.c \
	tests/sim/cluster.c \
	tests/sim/errors.c \
	tests/sim/excuses.c \
	tests/sim/fleet.c \
	tests/sim/host.c \
	tests/sim/invariants.c \
	tests/sim/jobs.c \
	tests/sim/repair.c \
	tests/sim/run.c \
	tests/sim/schedule.c \
	tests/sim/sim.h \
	tests/sim/site.c \
	tests/sim/upgrade.c \
	tests/sim/world.c

check_PROGRAMS += tests/sim/simulate tests/sim/simulate_groups
TESTS += tests/sim/simulate tests/sim/simulate_groups
tests_sim_simulate_groups_SOURCES = tests/sim/group.c
tests_sim_simulate_groups_LDADD = tests/sim/libsim.a $(BOWOUT_LIBS)
tests_sim_simulate_SOURCES = tests/sim/main.c
tests_sim_simulate_LDADD = tests/sim/libsim.a $(BOWOUT_LIBS)
endif

EXTRA_DIST += tests/sim/.clang-format

include tests/fuzz/local.mk
