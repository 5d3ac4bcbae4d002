AC_PREREQ([2.69])
AC_INIT([bowout], [0.3.0])
AC_CONFIG_SRCDIR([src/core/quorum.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

AS_CASE([$host_os],
        [mingw*], [windows=yes],
        [linux*], [windows=no],
        [AC_MSG_ERROR([bowout runs on Linux and Windows, not on $host_os])])
AM_CONDITIONAL([WINDOWS], [test "$windows" = yes])

AC_ARG_ENABLE([werror], AS_HELP_STRING([--enable-werror], [treat warnings as errors]))
AC_ARG_ENABLE([sanitizers], AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan]))
AC_ARG_WITH([systemd],
            AS_HELP_STRING([--without-systemd], [build without libsystemd (default: if found)]))

AC_CHECK_PROGS([PROTOC_C], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protoc-c is needed (Debian: protobuf-c-compiler)])])
PKG_CHECK_MODULES([DEPS],
                  [libcurl >= 7.68 jansson >= 2.11 libprotobuf-c libmicrohttpd inih yaml-0.1
                   libcrypto zlib])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [cmocka=yes], [cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$cmocka" = yes])

systemd=no
AS_IF([test "$windows" = no && test "$with_systemd" != no],
      [PKG_CHECK_MODULES([SYSTEMD], [libsystemd], [systemd=yes],
                         [AS_IF([test "$with_systemd" = yes],
                                [AC_MSG_ERROR([--with-systemd needs libsystemd])])])])
AS_IF([test "$systemd" = yes], [AC_DEFINE([HAVE_SYSTEMD], [1], [libsystemd is available])])
AM_CONDITIONAL([HAVE_SYSTEMD], [test "$systemd" = yes])

dnl BOWOUT_TRY_FLAGS(VARIABLE, FLAGS): adds each flag that compiles and links without a warning.
AC_DEFUN([BOWOUT_TRY_FLAGS], [
    bowout_cflags=$CFLAGS
    for flag in $2; do
        AC_MSG_CHECKING([whether $CC takes $flag])
        CFLAGS="$bowout_cflags -Werror $flag"
        AC_LINK_IFELSE([AC_LANG_SOURCE([[#include <string.h>
                                         int main(void) { return 0; }]])],
                       [$1="$$1 $flag"; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
    done
    CFLAGS=$bowout_cflags])

BOWOUT_CFLAGS="-std=c11 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wvla -Wundef"
BOWOUT_CFLAGS="$BOWOUT_CFLAGS -Wstrict-prototypes -Wmissing-prototypes -Wno-overlength-strings"
BOWOUT_TRY_FLAGS([BOWOUT_CFLAGS], [-fstack-protector-strong])
AS_IF([test "$windows" = yes],
      [BOWOUT_CPPFLAGS="-D_WIN32_WINNT=0x0A00 -D__USE_MINGW_ANSI_STDIO=1"
       BOWOUT_TRY_FLAGS([BOWOUT_LDFLAGS], [-Wl,--dynamicbase -Wl,--nxcompat -Wl,--high-entropy-va])],
      [BOWOUT_CPPFLAGS="-D_GNU_SOURCE -D_FILE_OFFSET_BITS=64"
       BOWOUT_CFLAGS="$BOWOUT_CFLAGS -pthread"
       BOWOUT_TRY_FLAGS([BOWOUT_CFLAGS], [-fPIE -fstack-clash-protection -fcf-protection])
       BOWOUT_TRY_FLAGS([BOWOUT_LDFLAGS], [-pie -Wl,-z,relro -Wl,-z,now -Wl,-z,noexecstack])])
BOWOUT_TRY_FLAGS([BOWOUT_LDFLAGS], [-Wl,--as-needed])

dnl The launcher is static, which no sanitizer can be.
LAUNCHER_CFLAGS=$BOWOUT_CFLAGS
AS_IF([test "$enable_werror" = yes], [LAUNCHER_CFLAGS="$LAUNCHER_CFLAGS -Werror"])
LAUNCHER_LDFLAGS=
AS_IF([test "$systemd" = yes], [
    bowout_saved=$CFLAGS
    CFLAGS="$CFLAGS $LAUNCHER_CFLAGS"
    BOWOUT_TRY_FLAGS([LAUNCHER_LDFLAGS], [-static-pie])
    AS_IF([test -z "$LAUNCHER_LDFLAGS"], [BOWOUT_TRY_FLAGS([LAUNCHER_LDFLAGS], [-static])])
    CFLAGS=$bowout_saved
    AS_IF([test -z "$LAUNCHER_LDFLAGS"],
          [AC_MSG_WARN([bowout-launch is not built without a static C library: see docs/security.md])])])
AM_CONDITIONAL([HAVE_LAUNCHER], [test -n "$LAUNCHER_LDFLAGS"])
AC_SUBST([LAUNCHER_CFLAGS])
AC_SUBST([LAUNCHER_LDFLAGS])

AS_IF([test "$enable_sanitizers" = yes],
      [BOWOUT_CFLAGS="$BOWOUT_CFLAGS -fsanitize=address,undefined -fno-sanitize-recover=all"
       BOWOUT_CFLAGS="$BOWOUT_CFLAGS -fno-omit-frame-pointer"],
      [AS_CASE(["$CPPFLAGS $CFLAGS"], [*_FORTIFY_SOURCE*], [],
               [BOWOUT_TRY_FLAGS([BOWOUT_CPPFLAGS], [-D_FORTIFY_SOURCE=2])])])
AS_IF([test "$enable_werror" = yes], [BOWOUT_CFLAGS="$BOWOUT_CFLAGS -Werror"])
AC_SUBST([BOWOUT_CPPFLAGS])
AC_SUBST([BOWOUT_CFLAGS])
AC_SUBST([BOWOUT_LDFLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
