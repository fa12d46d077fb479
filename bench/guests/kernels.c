// Kernels for eBPF and for Wasm. KERNEL names the one to compile. None may call a library, keep
// data of its own, or use more than 512 bytes of stack.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;

#define INLINE static inline __attribute__((always_inline))

INLINE u32 little_endian(const u8* at) {
  return at[0] | (u32)at[1] << 8 | (u32)at[2] << 16 | (u32)at[3] << 24;
}

INLINE u32 rotate(u32 x, int count) { return x << count | x >> (32 - count); }

// That of RFC 1071.
INLINE u64 checksum(const u8* packet, u32 length) {
  u64 sum = 0;
  for (u32 i = 0; i + 1 < length; i += 2) sum += (u32)packet[i] << 8 | packet[i + 1];
  while (sum >> 16) sum = (sum & 0xffff) + (sum >> 16);
  return (u16)~sum;
}

INLINE void quarter_round(u32* x, int a, int b, int c, int d) {
  x[a] += x[b], x[d] = rotate(x[d] ^ x[a], 16);
  x[c] += x[d], x[b] = rotate(x[b] ^ x[c], 12);
  x[a] += x[b], x[d] = rotate(x[d] ^ x[a], 8);
  x[c] += x[d], x[b] = rotate(x[b] ^ x[c], 7);
}

// The twenty rounds, on each 64 bytes of the packet.
INLINE u64 chacha(const u8* packet, u32 length) {
  u32 digest = 0;
  for (u32 at = 0; at + 64 <= length; at += 64) {
    u32 x[16];
    for (int i = 0; i < 16; ++i) x[i] = little_endian(packet + at + 4 * i);
    for (int round = 0; round < 10; ++round) {
      for (int i = 0; i < 4; ++i) quarter_round(x, i, 4 + i, 8 + i, 12 + i);
      for (int i = 0; i < 4; ++i)
        quarter_round(x, i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
    }
    for (int i = 0; i < 16; ++i) digest = digest * 31 + x[i];
  }
  return digest;
}

// Sorts each 96 words by insertion.
INLINE u64 sort(const u8* packet, u32 length) {
  enum { kCount = 96 };
  u32 digest = 0;
  for (u32 at = 0; at + 4 * kCount <= length; at += 4 * kCount) {
    u32 items[kCount];
    for (int i = 0; i < kCount; ++i) {
      const u32 item = little_endian(packet + at + 4 * i);
      int place = i;
      for (; place > 0 && items[place - 1] > item; --place) items[place] = items[place - 1];
      items[place] = item;
    }
    for (int i = 0; i < kCount; ++i) digest = digest * 31 + items[i];
  }
  return digest;
}

INLINE u64 crc32(const u8* packet, u32 length) {
  u32 crc = ~0u;
  for (u32 i = 0; i < length; ++i) {
    crc ^= packet[i];
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (0xedb88320 & -(crc & 1));
  }
  return ~crc;
}

INLINE u64 histogram(const u8* packet, u32 length) {
  u32 counts[64];
  for (u32 i = 0; i < 64; ++i) counts[i] = i;
  for (u32 i = 0; i < length; ++i) ++counts[packet[i] >> 2];
  u64 squares = 0;
  for (u32 i = 0; i < 64; ++i) squares += (u64)counts[i] * counts[i];
  return squares;
}

// How often the packet's first eight bytes, by their low bits, come again.
INLINE u64 search(const u8* packet, u32 length) {
  u64 found = 0;
  for (u32 at = 0; at + 8 <= length; ++at) {
    u32 same = 0;
    while (same < 8 && (packet[at + same] & 15) == (packet[same] & 15)) ++same;
    found += same;
  }
  return found;
}

#ifdef __wasm__
#include "module.h"
EXPORT("main")
#endif
u64 entry(const u8* packet, u32 length) { return KERNEL(packet, length); }
