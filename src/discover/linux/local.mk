src_libbowout_a_SOURCES += \
	%D%/container.c \
	%D%/container_launcher.c \
	%D%/container_roles.c %D%/container_roles.h \
	%D%/kubelet.c \
	%D%/kubelet_calls.c
