src_libbowout_a_SOURCES += \
	%D%/console.h \
	%D%/events.h \
	%D%/file.c %D%/file.h \
	%D%/inspect.h \
	%D%/process.h \
	%D%/socket.h \
	%D%/system.h \
	%D%/terminals.h \
	%D%/textfile.c %D%/textfile.h

if WINDOWS
include %D%/windows/local.mk
else
include %D%/linux/local.mk
endif
