src_libbowout_a_SOURCES += \
	%D%/console.c \
	%D%/events.c \
	%D%/file.c \
	%D%/guise.c %D%/guise.h \
	%D%/heap.c \
	%D%/inspect.c \
	%D%/inspect_account.c %D%/inspect_account.h \
	%D%/inspect_sockets.c %D%/inspect_sockets.h \
	%D%/install.c \
	%D%/install_plan.c %D%/install_plan.h \
	%D%/installed.c %D%/installed.h \
	%D%/listener.c \
	%D%/manager.c \
	%D%/posix.h \
	%D%/process.c \
	%D%/socket.c \
	%D%/spawn.c \
	%D%/system.c \
	%D%/systemd.h \
	%D%/systemd_name.c \
	%D%/systemd_settings.c %D%/systemd_settings.h \
	%D%/to_text.c
if HAVE_SYSTEMD
src_libbowout_a_SOURCES += %D%/systemd_bus.c
else
src_libbowout_a_SOURCES += %D%/systemd_none.c
endif

UNIT_TESTS += tests/unit/test_install_plan
