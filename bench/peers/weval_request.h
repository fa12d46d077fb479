// Asks weval to specialize an interpreter for the words of PROGRAM. The request is initialized
// data in the layout that weval reads, so the module needs neither a C library nor a snapshot.
#pragma once

#include "module.h"

IMPORT("weval", "push.context") void push_context(uint32_t pc);
IMPORT("weval", "update.context") void update_context(uint32_t pc);

// Keeps clang from merging the sides of a guest branch, which would make the pc a run-time value.
#define SET_PC(pc, target)                 \
  do {                                     \
    pc = (target);                         \
    [[clang::nomerge]] update_context(pc); \
  } while (0)

typedef uint32_t Interpreter(const uint32_t* code, const uint8_t* data, uint32_t length);
static Interpreter interpret;

enum { kWords = sizeof(uint32_t[]){PROGRAM} / 4, kPaddedWords = (kWords + 1) / 2 * 2 };
enum { kBufferArgument = 4, kRunTimeArgument = 255 };

typedef struct {
  uint32_t is_known, kind, bytes, padded_bytes;
} Argument;

static struct {
  Argument code;
  uint32_t words[kPaddedWords];
  Argument data, length;
} arguments = {{1, kBufferArgument, 4 * kWords, 4 * kPaddedWords},
               {PROGRAM},
               {0, kRunTimeArgument},
               {0, kRunTimeArgument}};

// weval fills this in, unless it gives up, which it does in silence.
static Interpreter* specialized;

EXPORT("is_specialized") int is_specialized(void) { return specialized != 0; }

static struct Request {
  struct Request *next, *previous;
  uint32_t id, globals;
  Interpreter* generic;
  void* arguments;
  uint32_t argument_bytes;
  Interpreter** result;
} request = {0, 0, 1, 0, interpret, &arguments, sizeof arguments, &specialized};

static struct Request* pending = &request;

EXPORT("weval.pending.head") struct Request** pending_requests(void) { return &pending; }
