src_libbowout_a_SOURCES += \
	%D%/clock.c \
	%D%/command_line.c \
	%D%/console.c \
	%D%/event_log.c \
	%D%/events.c \
	%D%/file.c \
	%D%/folder.c \
	%D%/folders.c \
	%D%/inspect.c \
	%D%/interrupt.c \
	%D%/listener.c \
	%D%/log_file.c %D%/log_file.h \
	%D%/process.c \
	%D%/process_table.c %D%/process_table.h \
	%D%/security.c %D%/security.h \
	%D%/socket.c \
	%D%/spawn.c \
	%D%/start.c \
	%D%/system.c \
	%D%/to_text.c \
	%D%/win32.c %D%/win32.h

WINDOWS_RESOURCES = %D%/resources.rc %D%/messages.mc %D%/bowout.manifest
EXTRA_DIST += $(WINDOWS_RESOURCES)
CLEANFILES += %D%/resources.o %D%/messages.h %D%/messages.rc %D%/MSG00409.bin
OS_LIBS += %D%/resources.o -lws2_32 -liphlpapi -lbcrypt -lntdll

%D%/resources.o: $(WINDOWS_RESOURCES) config.h
	@$(MKDIR_P) %D%
	$(AM_V_at)$(host_alias)-windmc -h %D% -r %D% $(srcdir)/%D%/messages.mc
	$(AM_V_GEN)$(host_alias)-windres -I. -I%D% -I$(srcdir)/%D% \
		-DVERSION_NUMBERS=$$(echo $(PACKAGE_VERSION) | sed 's/[^0-9.].*//; s/\./,/g'),0 \
		$(srcdir)/%D%/resources.rc $@
