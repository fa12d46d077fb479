/* Lua's own stand-alone program, with its script loaded during start-up. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lauxlib.h"
#include "lstate.h"

static lua_State* prepared;
static char* script_name;

static int push_script(lua_State* L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &prepared);
  lua_pushnil(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &prepared);
  return LUA_OK;
}

#undef luaL_loadfile
#define luaL_loadfile(L, name) ((name) == script_name ? push_script(L) : luaL_loadfilex(L, name, 0))
#define luaL_newstate() prepared
#define main lua_main
#include "lua.c"
#undef main
#undef luaL_newstate

void request_functions(Proto* p, const char* name);
void __wasm_call_ctors(void);
int __main_void(void);

/* libc's constructors note the open folders, so they must wait for the real run. Until then, the
 * one folder is descriptor 3. */
static char* read_file(const char* name, size_t* size) {
  struct stat facts;
  int file = openat(3, name, O_RDONLY);
  if (file < 0 || fstat(file, &facts) != 0) return NULL;
  char* text = calloc((size_t)facts.st_size + 1, 1);
  *size = (size_t)read(file, text, (size_t)facts.st_size);
  return text;
}

__attribute__((export_name("wizer-initialize"))) void load_script(void) {
  size_t size = 0;
  char* chunk_name = read_file("name", &size);
  char* text = read_file("script", &size);
  size_t skipped = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
  if (text[skipped] == '#') skipped += strcspn(text + skipped, "\n");
  script_name = chunk_name + 1;
  prepared = luaL_newstate();
  if (report(prepared, luaL_loadbuffer(prepared, text + skipped, size - skipped, chunk_name)))
    exit(1);
  free(text);
  if (!read_file("interpreted", &size))
    request_functions(clLvalue(s2v(prepared->top - 1))->p, script_name);
  lua_rawsetp(prepared, LUA_REGISTRYINDEX, &prepared);
}

int main(int count, char** given) {
  char** all = calloc((size_t)count + 3, sizeof *all);
  all[0] = "lua";
  all[1] = script_name;
  for (int at = 1; at < count; at++) all[at + 1] = given[at];
  return lua_main(count > 0 ? count + 1 : 2, all);
}

void _start(void) {
  __wasm_call_ctors();
  exit(__main_void());
}
