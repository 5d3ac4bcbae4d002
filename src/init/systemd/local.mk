src_libbowout_a_SOURCES += \
	%D%/environment.c \
	%D%/init.c \
	%D%/install.c \
	%D%/install_gate.c \
	%D%/install_plan.c %D%/install_plan.h \
	%D%/install_pod.c \
	%D%/install_survey.c \
	%D%/installed.c \
	%D%/launch.h \
	%D%/limits.c \
	%D%/next_start.c \
	%D%/notify.c \
	%D%/stop_commands.c \
	%D%/systemd.h \
	%D%/systemd_name.c \
	%D%/systemd_properties.c %D%/systemd_properties.h \
	%D%/systemd_settings.c %D%/systemd_settings.h \
	%D%/unit_text.c
if HAVE_SYSTEMD
src_libbowout_a_SOURCES += %D%/job_list.c %D%/job_list.h \
	%D%/jobs_restart.c %D%/jobs_shutdown.c \
	%D%/systemd_bus.c %D%/systemd_logind.c \
	%D%/systemd_session.c %D%/systemd_session.h
else
src_libbowout_a_SOURCES += src/init/jobs_none.c %D%/systemd_none.c
endif

if HAVE_LAUNCHER
bin_PROGRAMS += src/bowout-launch
src_bowout_launch_SOURCES = %D%/launch.c
src_bowout_launch_CFLAGS = $(LAUNCHER_CFLAGS)
src_bowout_launch_LDFLAGS = $(LAUNCHER_LDFLAGS)
src_bowout_launch_LDADD =
dist_man8_MANS = docs/man/bowout-launch.8
endif

UNIT_TESTS += tests/unit/test_install_plan
