src_libbowout_a_SOURCES += \
	%D%/api/address.c \
	%D%/api/reply.c \
	%D%/api/route.c %D%/api/route.h \
	%D%/api/server.c \
	%D%/daemon.c %D%/daemon.h \
	%D%/daemon_board.c %D%/daemon_board.h \
	%D%/daemon_look.c \
	%D%/daemon_server.c \
	%D%/daemon_sidecar.c \
	%D%/hook.c \
	%D%/metrics.c %D%/metrics.h \
	%D%/prover.c %D%/prover.h \
	%D%/supervise.c

UNIT_TESTS += tests/unit/test_api
