src_libbowout_a_SOURCES += \
	%D%/cli.h \
	%D%/cmd_cancel.c \
	%D%/cmd_check.c \
	%D%/cmd_daemon.c \
	%D%/cmd_drain.c \
	%D%/cmd_evict.c \
	%D%/cmd_guard.c \
	%D%/cmd_history.c \
	%D%/cmd_hook.c \
	%D%/cmd_install.c \
	%D%/cmd_join.c \
	%D%/cmd_proceed.c \
	%D%/cmd_run.c \
	%D%/cmd_status.c \
	%D%/cmd_stop.c \
	%D%/cmd_uninstall.c \
	%D%/cmd_wait.c \
	%D%/commands.c \
	%D%/help.c \
	%D%/output.c \
	%D%/parse.c \
	%D%/shell.c

bin_PROGRAMS += src/bowout
src_bowout_SOURCES = %D%/main.c
src_bowout_LDADD = $(BOWOUT_LIBS)
EXTRA_src_bowout_DEPENDENCIES = src/libbowout.a
