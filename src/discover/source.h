/* What a server was started with, and how we reach the files that it names. */
#ifndef BOWOUT_DISCOVER_SOURCE_H
#define BOWOUT_DISCOVER_SOURCE_H

#include "discover/parse.h"
#include "os/file.h"

#define SOURCE_FOLDER_MAX 4096

/* Start it zeroed; source_free() frees it. */
struct source {
    long pid; /* 0 if it comes from files alone */
    /* The process is another account's, so a file is read only if that account could read it. */
    bool confined;
    /* Its next start has the same rights, so a file that it may not read is ERR_DENIED. */
    bool keeps_rights;
    char workdir[OS_PATH_MAX];
    struct values words; /* the command line, without the program */
    struct values environment;
    /* Files to read in place of those that the command line names. Each has the key "". */
    struct values files;
    struct values mounts; /* of a pod: the key is a path inside it, the text the host's */
    bool static_pod;
    /* Unless NULL, is told of each configuration file that is read and, with no text, each folder.
     */
    void (*on_file)(void *context, const char *path, const char *text);
    void *context;
};

void source_free(struct source *source);

/* Adds a list of "NAME=value" strings, as struct os_facts has them, to source->environment. */
bool source_add_environment(struct source *source, const struct buffer *list, const char *origin,
                            struct error *err);

/* The path by which we reach a file that the server names. */
bool source_path(const struct source *source, const struct value *named, char out[OS_PATH_MAX],
                 struct error *err);

/* These take the result of source_path(). The caller frees `text`, after a failure too. */
bool source_read(const struct source *source, const char *path, struct buffer *text,
                 struct error *err);
bool source_parse(const struct source *source, const char *path, parse_function *parse,
                  struct values *out, struct error *err);

/* Adds the paths of a folder's files to `files`, in the order of their names. */
bool source_list(const char *folder, struct values *files, struct error *err);

struct agent_format {
    parse_function *parse; /* NULL to go by each file's name */
    bool any_name;         /* a folder's files are read whatever their names end in */
};

/* Reads a file, or the .hcl and .json files of a folder, as a HashiCorp agent does. */
bool source_parse_agent(const struct source *source, const struct value *named,
                        const struct agent_format *format, struct values *out, struct error *err);

bool source_is_absolute(const char *path);

/* Where the last part of a path starts. */
const char *source_file_name(const char *path);

/* pod.c: a static pod's manifest, as kubeadm writes one for etcd. */

/* Fills in the command line, environment and host mounts of the manifest's etcd container. `name`
 * is for messages. */
bool pod_read(const struct values *manifest, const char *name, struct source *source,
              struct error *err);

/* The key under which that container is. False if there is none. */
bool pod_find_etcd(const struct values *manifest, char container[VALUES_KEY_MAX]);

#endif
