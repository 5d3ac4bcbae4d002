/* The names of units. */
#include <string.h>

#include "init/systemd/systemd.h"

static const char SUFFIX[] = ".service";

static bool has_other_type(const char *name)
{
    static const char *const TYPES[] = {".socket", ".target", ".timer",     ".mount", ".path",
                                        ".slice",  ".scope",  ".automount", ".swap",  ".device"};
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        if (text_ends_with(name, TYPES[i]))
            return true;
    return false;
}

bool systemd_service_name(const char *name, char out[INIT_UNIT_MAX], struct error *err)
{
    static const char ALLOWED[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  "0123456789:-_.@\\";
    if (!text_is_set(name) || name[strspn(name, ALLOWED)] || strchr(".@", name[0]))
        return error_set(err, ERR_USAGE, "'%s' is not the name of a systemd unit", name);
    if (has_other_type(name))
        return error_set(err, ERR_USAGE, "%s is not a service", name);
    if (!text_format(out, INIT_UNIT_MAX, "%s%s", name, text_ends_with(name, SUFFIX) ? "" : SUFFIX))
        return error_set(err, ERR_USAGE, "the unit's name is too long");
    if (text_ends_with(out, "@.service"))
        return error_set(err, ERR_USAGE, "%s is a template: name one of its instances", out);
    return true;
}

bool systemd_companion_name(const char *kind, const char *service, char out[INIT_UNIT_MAX])
{
    return text_format(out, INIT_UNIT_MAX, "%s@%s", kind, service);
}
