src_libbowout_a_SOURCES += \
	%D%/access.c \
	%D%/clock.c \
	%D%/console.c \
	%D%/events.c \
	%D%/file.c \
	%D%/folder.c \
	%D%/impersonation.c \
	%D%/inspect.c \
	%D%/inspect_account.c %D%/inspect_account.h \
	%D%/inspect_paths.c \
	%D%/linux.h \
	%D%/listener.c \
	%D%/process.c \
	%D%/socket.c \
	%D%/spawn.c \
	%D%/system.c \
	%D%/terminals.c \
	%D%/to_text.c

UNIT_TESTS += tests/unit/test_impersonation
