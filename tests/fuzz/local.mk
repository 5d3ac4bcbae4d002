if !WINDOWS
FUZZ_SOURCES = \
	tests/fuzz/autopilot.c \
	tests/fuzz/discovery.c \
	tests/fuzz/etcd.c \
	tests/fuzz/fuzz.h \
	tests/fuzz/own.c \
	tests/fuzz/settings.c \
	tests/fuzz/targets.c \
	tests/fuzz/vault.c

check_PROGRAMS += tests/fuzz/replay
TESTS += tests/fuzz/replay
tests_fuzz_replay_SOURCES = $(FUZZ_SOURCES) tests/fuzz/replay.c
tests_fuzz_replay_LDADD = $(BOWOUT_LIBS)
EXTRA_tests_fuzz_replay_DEPENDENCIES = src/libbowout.a

# Needs clang: tests/fuzz/run builds it.
EXTRA_PROGRAMS = tests/fuzz/fuzzer
CLEANFILES += tests/fuzz/fuzzer
tests_fuzz_fuzzer_SOURCES = $(FUZZ_SOURCES) tests/fuzz/entry.c
tests_fuzz_fuzzer_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
tests_fuzz_fuzzer_LDADD = $(BOWOUT_LIBS)
EXTRA_tests_fuzz_fuzzer_DEPENDENCIES = src/libbowout.a

.PHONY: fuzzer
fuzzer: $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) tests/fuzz/fuzzer
endif

EXTRA_DIST += tests/fuzz/run tests/fuzz/seeds
