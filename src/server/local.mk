src_libbowout_a_SOURCES += \
	%D%/absence.c %D%/absence.h \
	%D%/ask.c %D%/ask.h \
	%D%/preflight.c %D%/preflight.h \
	%D%/coverage.c \
	%D%/group.c %D%/group.h \
	%D%/rider.c %D%/rider.h \
	%D%/tls_probe.c \
	%D%/memory.c %D%/memory.h \
	%D%/node.c %D%/node.h \
	%D%/open.c %D%/open.h \
	%D%/ownership.c %D%/ownership.h \
	%D%/records.c %D%/records.h \
	%D%/local_servers.c %D%/local_servers.h \
	%D%/section.c %D%/section.h \
	%D%/server.c %D%/server.h \
	%D%/service.c %D%/service.h \
	%D%/site_command.c %D%/site_command.h \
	%D%/target.c %D%/target.h \
	%D%/target_credentials.c \
	%D%/wrapper.c %D%/wrapper.h

if !WINDOWS
UNIT_TESTS += tests/unit/test_waiting_server
endif
