/* libmicrohttpd's own Windows configuration, adjusted from MSVC to mingw-w64. */
#include "w32/common/MHD_config.h"

#undef MSVC
#undef bool
#undef true
#undef false
#undef _MHD_static_inline
#define _MHD_static_inline static inline
#define HAVE_INTTYPES_H 1
#define HAVE_SNPRINTF 1
#define HAVE_STDBOOL_H 1

/* Parts that bowout does not use. */
#undef BAUTH_SUPPORT
#undef DAUTH_SUPPORT
#undef HAVE_POSTPROCESSOR
#undef UPGRADE_SUPPORT
