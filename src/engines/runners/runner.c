/* Calls C that Stagecraft wrote, as ../native_engine.cpp asks. A message is a frame of 64-bit
 * words, of which the first says what it is.
 *
 *   Request                             Answer
 *   New, job                            None
 *   Place, size, and the bytes          The address of a copy, which lasts until Drop
 *   Write, address, size, and the bytes None
 *   Read, address, size                 Only the bytes
 *   Call, entry, the arguments          Ended, where memory and the state are, the error's site,
 *                                       code and id, and the results or the payload
 *
 * During a call the runner may send Host, the import and its arguments. It then answers requests up
 * to one of Reply, whether to raise, and the result. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kNew, kPlace, kDrop, kWrite, kRead, kCall, kReply };
enum { kEnded, kHost };

/* What is written for each file of C. `call` passes its ending to `give`. */
struct Job {
  void* (*make)(void);
  void (*drop)(void* instance);
  void (*call)(void* instance, const uint64_t* words);
};

void give(const void* value, size_t size);
void give_word(uint64_t word);
/* Sends what was given as a call of the host, and tells whether that raised. */
int ask_host(void* result, size_t size);

#ifdef RUNNER_JOBS
#include RUNNER_JOBS

static uint64_t* given;
static size_t given_count, given_room;
static void** placed;
static size_t placed_count;
static const struct Job* job;
static void* instance;

static void* must(void* memory) {
  if (memory == NULL) abort();
  return memory;
}

static void send_frame(const void* bytes, size_t size) {
  const uint32_t head = (uint32_t)size;
  fwrite(&head, sizeof head, 1, stdout);
  if (size != 0) fwrite(bytes, 1, size, stdout);
  fflush(stdout);
}

void give_word(uint64_t word) {
  if (given_count == given_room)
    given = must(realloc(given, (given_room = 2 * given_room + 16) * sizeof *given));
  given[given_count++] = word;
}

void give(const void* value, size_t size) {
  uint64_t word = 0;
  memcpy(&word, value, size);
  give_word(word);
}

static void send_given(void) {
  send_frame(given, given_count * sizeof *given);
  given_count = 0;
}

static void answer(const uint64_t* words) {
  void* const address = (void*)(uintptr_t)words[1];
  if (words[0] == kNew) {
    if (instance != NULL) job->drop(instance);
    job = jobs[words[1]];
    instance = must(job->make());
  } else if (words[0] == kPlace) {
    /* Of just this size, so that a sanitizer sees any access beside it. */
    void* const copy = words[1] == 0 ? NULL : memcpy(must(malloc(words[1])), words + 2, words[1]);
    placed = must(realloc(placed, (placed_count + 1) * sizeof *placed));
    give_word((uintptr_t)(placed[placed_count++] = copy));
    send_given();
  } else if (words[0] == kDrop) {
    while (placed_count != 0) free(placed[--placed_count]);
  } else if (words[0] == kWrite) {
    memcpy(address, words + 3, words[2]);
  } else if (words[0] == kRead) {
    send_frame(address, words[2]);
  } else {
    job->call(instance, words + 1);
    send_given();
  }
}

/* Gives the Reply, and ends the process with the requests. */
static uint64_t* serve(void) {
  for (uint32_t size; fread(&size, sizeof size, 1, stdin) == 1;) {
    uint64_t* const words = must(malloc(size));
    if (fread(words, 1, size, stdin) != size) break;
    if (words[0] == kReply) return words;
    answer(words);
    free(words);
  }
  _Exit(0);
}

int ask_host(void* result, size_t size) {
  send_given();
  uint64_t* const reply = serve();
  const int raises = reply[1] != 0;
  memcpy(result, reply + 2, size);
  free(reply);
  return raises;
}

int main(void) { return serve() == NULL; }
#endif
