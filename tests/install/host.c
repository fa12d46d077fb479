/* Uses the installed C API. It is built with ASan, which also finds what is not freed. */
#include <assert.h>
#include <stagecraft/c.h>
#include <string.h>

static void expect(stagecraft_error* error, const char* part, const char* text) {
  assert(error != NULL && strcmp(stagecraft_error_part(error, part), text) == 0);
  stagecraft_free(error);
}

int main(void) {
  static const char text[] = "fn main(static k: i64, x: i64) -> i64 { k * x }";
  stagecraft_settings* settings;
  stagecraft_source* source;
  stagecraft_residual* residual;
  stagecraft_bytes *bundle, *report;

  expect(stagecraft_load("bad.stage", "\nfn", 3, NULL, &source), "line", "2");
  assert(source == NULL);
  expect(stagecraft_specialize(NULL, NULL, &residual), "code", "WrongUsage");
  assert(!stagecraft_load("scale.stage", text, strlen(text), NULL, &source));
  assert(!stagecraft_settings_new(&settings));
  expect(stagecraft_settings_set(settings, "fuel", "-1"), "code", "WrongUsage");
  expect(stagecraft_settings_set(settings, "expect", ""), "code", "WrongUsage");
  assert(!stagecraft_settings_set(settings, "prefix", "scale"));
  assert(!stagecraft_settings_static(settings, "k", "2", 1));
  assert(!stagecraft_settings_static(settings, "k", "3", 1));
  assert(!stagecraft_specialize(source, settings, &residual));
  stagecraft_free(source);

  expect(stagecraft_emit(residual, "exe", settings, &bundle), "code", "WrongUsage");
  assert(!stagecraft_emit(residual, "bundle", settings, &bundle));
  const char* const bytes = stagecraft_bytes_data(bundle);
  assert(!stagecraft_audit(bytes, stagecraft_bytes_size(bundle), settings, NULL));
  assert(!stagecraft_settings_static(settings, "k", "4", 1));
  expect(stagecraft_audit(bytes, stagecraft_bytes_size(bundle), settings, &report), "code",
         "AuditFailed");
  assert(strstr(stagecraft_bytes_data(report), "static value") != NULL);
  stagecraft_free(report);
  stagecraft_free(bundle);
  stagecraft_free(residual);
  stagecraft_free(settings);
}
