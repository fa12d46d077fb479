/* Stagecraft for C, and for any language that can call it. Link with `pkg-config stagecraft`.
 *
 * A function that can fail gives NULL, or else an error, and then sets its last argument to NULL.
 * Every object, an error too, is the caller's until it goes to `stagecraft_free`; none depends on
 * another. Any number of threads may use one that none of them changes. Nothing prints or exits. */
#ifndef STAGECRAFT_C_H
#define STAGECRAFT_C_H

/* NOLINTBEGIN(modernize-*): this is C. */
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct stagecraft_error stagecraft_error;
typedef struct stagecraft_settings stagecraft_settings;
typedef struct stagecraft_source stagecraft_source;
typedef struct stagecraft_residual stagecraft_residual;
typedef struct stagecraft_bytes stagecraft_bytes;

/* Takes any of these objects, or NULL. */
void stagecraft_free(void* object);

/* `part` is "code", which is stable, "message", "file", "line", "column", "remedy", or "text" for
 * all as `specialize` prints it. Any other gives NULL. */
const char* stagecraft_error_part(const stagecraft_error* error, const char* part);

/* A zero byte follows the data, so text is a C string. */
const char* stagecraft_bytes_data(const stagecraft_bytes* bytes);
size_t stagecraft_bytes_size(const stagecraft_bytes* bytes);

/* One object serves all the functions below, and each reads what concerns it. NULL is no settings.
 */
stagecraft_error* stagecraft_settings_new(stagecraft_settings** settings);
/* An option of the command line without its dashes, such as "fuel" and "1000". A flag ignores its
 * value. docs/api.md lists them. */
stagecraft_error* stagecraft_settings_set(stagecraft_settings* settings, const char* option,
                                          const char* value);
/* Fixes a parameter, by name or position, in place of any earlier value. The data is copied: the
 * bytes themselves for a bytes parameter, and otherwise JSON. It is never taken for a path. */
stagecraft_error* stagecraft_settings_static(stagecraft_settings* settings, const char* name,
                                             const void* data, size_t size);

/* Reads the file at `path`, unless `contents` is given; imports are still found beside it. */
stagecraft_error* stagecraft_load(const char* path, const void* contents, size_t size,
                                  const stagecraft_settings* settings, stagecraft_source** source);

stagecraft_error* stagecraft_specialize(const stagecraft_source* source,
                                        const stagecraft_settings* settings,
                                        stagecraft_residual** residual);

/* `format` is "wasm", "bundle", "c", "h", "mjs", "d.mts", "py", "interface", "wat", "flow", "dot",
 * "core", "json" for the hashes and usage, "remarks", or "warnings" of loading and specializing. */
stagecraft_error* stagecraft_emit(const stagecraft_residual* residual, const char* format,
                                  const stagecraft_settings* settings, stagecraft_bytes** bytes);

/* A broken link is the error "AuditFailed". `report` may be NULL; otherwise it gets the JSON of
 * `specialize audit --json`, also with that error. */
stagecraft_error* stagecraft_audit(const void* bundle, size_t size,
                                   const stagecraft_settings* settings, stagecraft_bytes** report);

/* Such as "0.1.0". */
const char* stagecraft_version(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
