/* Takes the place of lvm.c, and adds a second copy of its loop that runs one Lua function.
 * `specialize` turns that copy into a Wasm function for each function of the script. */
#define LUA_CORE
#include <stagecraft/guest.h>

#include "lprefix.h"
#include "lstate.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))
ALWAYS_INLINE int forprep(lua_State* L, StkId ra); /* These two write registers unannounced. */
ALWAYS_INLINE int floatforloop(StkId ra);
ALWAYS_INLINE int forlimit(lua_State*, lua_Integer, const TValue*, lua_Integer*, lua_Integer);

/* A Lua call is a Wasm call until the shadow stack sinks to here. Deeper ones are interpreted. */
#define HAS_DEPTH(local) ((uintptr_t)&(local) > STACK_BYTES - 128 * 1024)
#define CAN_RUN(L, p, local) ((p)->compiled && !(L)->hookmask && HAS_DEPTH(local))

/* `compile` puts this at the start of luaV_execute. Compiled code that leaves its frame in place
 * has made a tail call, or wants the interpreter to go on. */
#define RUN_COMPILED                                                \
  Proto* first = ci_func(ci)->p;                                    \
  if (CAN_RUN(L, first, first) && ci->u.l.savedpc == first->code) { \
    first->compiled(first, L, ci);                                  \
    trap = L->hookmask;                                             \
    if (L->ci != ci) goto ret;                                      \
    if (ci->u.l.savedpc == ci_func(ci)->p->code) goto startfunc;    \
  }
#include "lvm.c"

__attribute__((noinline)) static int prepare_loop(lua_State* L, StkId ra) { return forprep(L, ra); }

/* What Lua's helpers may have written: the instruction's results, and what closures share. */
ALWAYS_INLINE void forget_writes(const Proto* p, StkId base, const Instruction* pc, Instruction i) {
  OpCode op = GET_OPCODE(i);
  int writes_above = op == OP_CALL || op == OP_TFORCALL || op == OP_CONCAT || op == OP_VARARG ||
                     op == OP_VARARGPREP || op == OP_NEWTABLE || op == OP_CLOSURE ||
                     op == OP_CLOSE || op == OP_SETLIST;
  if (testMMMode(op)) i = pc[-2];
  int count = writes_above ? MAXARG_A + 1 : testAMode(GET_OPCODE(i));
  stagecraft_forget(RA(i) + (op == OP_TFORCALL ? 4 : op == OP_SETLIST), count * sizeof(StackValue));
  stagecraft_forget(base + p->first_shared, p->shared * sizeof(StackValue));
}

#undef updatebase
#undef updatetrap
#undef updatestack
#undef halfProtect
#undef dojump
#define updatebase(ci) (base = stagecraft_registers(ci->func + 1, (MAXARG_A + 1) * sizeof *base))
/* Only a call can move the stack or set a hook, since Wasm has no signals. */
#define updatetrap(ci)                                                                         \
  (void)(GET_OPCODE(i) != OP_FORLOOP && (updatebase(ci), forget_writes(function, base, pc, i), \
                                         l_unlikely(L->hookmask) && (trap = stagecraft_pin(1))))
#define updatestack(ci) (ra = RA(i))
#define halfProtect(exp) (savestate(L, ci), (exp), forget_writes(function, base, pc, i))
#define dojump(ci, i, e) (pc += GETARG_sJ(i) + e)
#define luaV_equalobj(L, a, b)                                       \
  (ttisinteger(b) && ttisinteger(a)       ? ivalue(a) == ivalue(b)   \
   : ttisshrstring(b) && ttisshrstring(a) ? tsvalue(a) == tsvalue(b) \
                                          : luaV_equalobj(L, a, b))

static void execute(const Proto* function, lua_State* L, CallInfo* ci) {
  LClosure* cl = ci_func(ci);
  TValue* k = function->k;
  const Instruction* pc = function->code;
  StkId base;
  int trap = 0;
  updatebase(ci);
  for (;;) {
    pc = stagecraft_pin(pc);
    if (stagecraft_pin(trap)) break;
    Instruction i = *pc++;
    StkId ra = RA(i);
    switch (GET_OPCODE(i)) {
      case OP_CALL: {
        CallInfo* next = ci->next;
        Proto* callee;
        savepc(L);
        StkId top = GETARG_B(i) != 0 ? L->top = ra + GETARG_B(i) : L->top;
        if (ttisLclosure(s2v(ra)) && next != NULL && (callee = clLvalue(s2v(ra))->p)->compiled &&
            HAS_DEPTH(callee) && top > ra + callee->numparams &&
            top + callee->maxstacksize < L->stack_last) {
          next->func = ra;
          next->top = ra + 1 + callee->maxstacksize;
          next->nresults = (short)(GETARG_C(i) - 1);
          next->callstatus = CIST_FRESH;
          next->u.l.savedpc = callee->code;
          callee->compiled(callee, L, L->ci = next);
        } else if ((next = luaD_precall(L, ra, GETARG_C(i) - 1)) != NULL) {
          next->callstatus = CIST_FRESH;
        }
        if (L->ci != ci) luaV_execute(L, L->ci);
        updatetrap(ci);
        continue;
      }
      case OP_FORPREP: {
        /* The step decides the type of the loop's variable, but for a rare case that is left. */
        int tag = ttisinteger(s2v(ra + 2)) ? LUA_VNUMINT : LUA_VNUMFLT, is_empty;
        if (tag == LUA_VNUMINT && !ttisinteger(s2v(ra))) return (void)(ci->u.l.savedpc = pc - 1);
        if (tag == LUA_VNUMINT && ttisinteger(s2v(ra + 1)) && ivalue(s2v(ra + 2)) != 0) {
          is_empty = forprep(L, ra);
        } else {
          savestate(L, ci);
          is_empty = prepare_loop(L, ra);
          stagecraft_forget(ra, 4 * sizeof *ra);
        }
        if (is_empty) pc += GETARG_Bx(i) + 1;
        for (int at = 0; at < 4 && !is_empty; at++) settt_(s2v(ra + at), tag);
        continue;
      }
      case OP_SETLIST:
      case OP_NEWTABLE: /* The collector may clear them. */
        forget_writes(function, base, pc, i);
        break;
      default: break;
    }
#include "instructions.inc"
  }
  savepc(L);
startfunc:
returning:;
}

void request_functions(Proto* p, const char* name) {
  int first = MAXARG_A, end = 0;
  for (int at = 0; at < p->sizep; at++) {
    Proto* inner = p->p[at];
    request_functions(inner, name);
    for (Upvaldesc* up = inner->upvalues; up < inner->upvalues + inner->sizeupvalues; up++) {
      if (up->instack && up->idx < first) first = up->idx;
      if (up->instack && up->idx >= end) end = up->idx + 1;
    }
  }
  p->first_shared = (lu_byte)first;
  p->shared = (lu_byte)(end == 0 ? 0 : end - first);
  stagecraft_constant(&p->numparams, offsetof(Proto, gclist) - offsetof(Proto, numparams));
  stagecraft_constant(p->code, p->sizecode * sizeof *p->code);
  stagecraft_constant(p->k, p->sizek * sizeof *p->k);
  for (TValue* each = p->k; each < p->k + p->sizek; each++) {
    if (!ttisshrstring(each)) continue;
    stagecraft_constant(&tsvalue(each)->tt, 1);
    stagecraft_constant(&tsvalue(each)->hash, sizeof(unsigned));
  }
  char label[LUA_IDSIZE + 16];
  snprintf(label, sizeof label, "%.*s:%d", LUA_IDSIZE, name, p->linedefined);
  stagecraft_request(&p->compiled, execute, p, label);
}
