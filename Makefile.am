# One Makefile. Each part lists its files in its own local.mk, by adding to the variables below.

AM_CPPFLAGS = -I$(srcdir)/src -I$(builddir)/src $(BOWOUT_CPPFLAGS) $(DEPS_CFLAGS) \
	$(SYSTEMD_CFLAGS)
AM_CFLAGS = $(BOWOUT_CFLAGS)
AM_LDFLAGS = $(BOWOUT_LDFLAGS)
ARFLAGS = cr

# All but main(), so that tests link the very code that ships.
noinst_LIBRARIES = src/libbowout.a
src_libbowout_a_SOURCES =
nodist_src_libbowout_a_SOURCES =
OS_LIBS =
BOWOUT_LIBS = src/libbowout.a $(DEPS_LIBS) $(SYSTEMD_LIBS) $(OS_LIBS)
LDADD = $(BOWOUT_LIBS) $(CMOCKA_LIBS)

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md COPYING README.md docs

# cmocka programs. tests/unit/test_NAME needs no more than its name here.
UNIT_TESTS =

include src/backend/local.mk
include src/check/local.mk
include src/cli/local.mk
include src/config/local.mk
include src/core/local.mk
include src/daemon/local.mk
include src/discover/local.mk
include src/init/local.mk
include src/join/local.mk
include src/manual/local.mk
include src/net/local.mk
include src/os/local.mk
include src/run/local.mk
include src/server/local.mk
include src/state/local.mk
include src/util/local.mk
include contrib/local.mk
include tests/local.mk
include tests/sim/local.mk

if HAVE_CMOCKA
check_PROGRAMS += $(UNIT_TESTS)
TESTS += $(UNIT_TESTS)
endif
