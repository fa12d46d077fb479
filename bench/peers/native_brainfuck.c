// Argument: the guest's input.
#include "guest.h"
#include "native_race.h"

void run(void);

static uint8_t input[1 << 20];
static size_t size, position;
static uint64_t digest;
static guest_instance instance;

int32_t host_getchar(void) { return position < size ? input[position++] : -1; }
void host_putchar(int32_t byte) { digest = digest * 31 + (uint64_t)byte; }

static int32_t read_byte(void* user) { return host_getchar(); }
static void write_byte(void* user, int32_t byte) { host_putchar(byte); }

void prepare(char** arguments) {
  size = read_all(arguments[0], input, sizeof input);
  guest_init(&instance, &(guest_host){.getchar = read_byte, .putchar = write_byte});
}

static uint64_t run_ours(void) {
  digest = position = 0;
  return guest_main(&instance) == 0 ? digest : 0;
}

static uint64_t run_translated(void) {
  digest = position = 0;
  run();
  return digest;
}

const Contestant contestants[] = {{"ours", run_ours}, {"translated", run_translated}, {0}};
