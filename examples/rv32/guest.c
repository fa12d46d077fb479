// Small programs for the emulator. guest.elf is made by the command in docs/emulators.md.
typedef unsigned u32;

#define FUNCTION __attribute__((noinline)) static

static u32 next_random(u32* state) { return *state = *state * 1664525 + 1013904223; }

FUNCTION u32 fib(u32 n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

FUNCTION u32 place_queens(u32 all, u32 columns, u32 left, u32 right) {
  if (columns == all) return 1;
  u32 count = 0;
  for (u32 open = all & ~(columns | left | right); open != 0; open &= open - 1) {
    const u32 bit = open & -open;
    count += place_queens(all, columns | bit, (left | bit) << 1, (right | bit) >> 1);
  }
  return count;
}

FUNCTION u32 queens(u32 n) { return place_queens((1u << n) - 1, 0, 0, 0); }

// The number of primes below n, which is at most 2^20.
FUNCTION u32 primes(u32 n) {
  static u32 marks[(1 << 20) / 32 + 1];
  u32 count = 0;
  for (u32 i = 0; i < n / 32 + 1; ++i) marks[i] = 0;
  for (u32 i = 2; i < n; ++i) {
    if (marks[i / 32] >> i % 32 & 1) continue;
    ++count;
    for (u32 j = 2 * i; j < n; j += i) marks[j / 32] |= 1u << j % 32;
  }
  return count;
}

// A heap sort that is handed its comparison.
typedef int (*Order)(int, int);
FUNCTION int rising(int a, int b) { return a < b; }
FUNCTION int by_last_digit(int a, int b) { return a % 10 != b % 10 ? a % 10 < b % 10 : a < b; }

FUNCTION void sift(int* items, u32 at, u32 count, Order before) {
  const int item = items[at];
  for (u32 child; (child = 2 * at + 1) < count; at = child) {
    if (child + 1 < count && before(items[child], items[child + 1])) ++child;
    if (!before(item, items[child])) break;
    items[at] = items[child];
  }
  items[at] = item;
}

FUNCTION u32 sort(u32 n) {
  static int items[1 << 16];
  u32 state = n, digest = 0;
  for (u32 i = 0; i < n; ++i) items[i] = (int)next_random(&state) >> 8;
  const Order before = n & 1 ? by_last_digit : rising;
  for (u32 i = n / 2; i-- > 0;) sift(items, i, n, before);
  for (u32 count = n; count-- > 0;) {
    digest = digest * 31 + items[0];
    items[0] = items[count];
    sift(items, 0, count, before);
  }
  return digest;
}

// A balanced search tree (Andersson's), which makes many short calls.
typedef struct Node {
  struct Node *left, *right;
  u32 key, level;
} Node;
static Node nodes[1 << 16];
static u32 node_count;

FUNCTION Node* skew(Node* top) {
  Node* left = top->left;
  if (!left || left->level != top->level) return top;
  top->left = left->right;
  left->right = top;
  return left;
}

FUNCTION Node* lift(Node* top) {
  Node* right = top->right;
  if (!right || !right->right || right->right->level != top->level) return top;
  top->right = right->left;
  right->left = top;
  ++right->level;
  return right;
}

FUNCTION Node* insert(Node* top, u32 key) {
  if (!top) {
    nodes[node_count] = (Node){0, 0, key, 1};
    return &nodes[node_count++];
  }
  if (key < top->key) top->left = insert(top->left, key);
  if (key > top->key) top->right = insert(top->right, key);
  return lift(skew(top));
}

FUNCTION u32 sum_of_depths(const Node* top, u32 depth) {
  return top ? depth + sum_of_depths(top->left, depth + 1) + sum_of_depths(top->right, depth + 1)
             : 0;
}

FUNCTION u32 tree(u32 n) {
  Node* root = 0;
  node_count = 0;
  for (u32 state = 1; n-- > 0;) root = insert(root, next_random(&state) >> 16);
  return sum_of_depths(root, 1);
}

// A calculator by recursive descent, whose switch becomes a jump table.
static const char* cursor;
FUNCTION int parse_sum(int x);

FUNCTION int parse_operand(int x) {
  int value = 0;
  switch (*cursor++) {
    case '(':
      value = parse_sum(x);
      ++cursor;
      return value;
    case '-': return (int)-(u32)parse_operand(x);
    case '#': return x;
    case '$': return x >> 3;
    case '!': return !parse_operand(x);
    case '&': return parse_operand(x) & 255;
    default:
      for (--cursor; *cursor >= '0' && *cursor <= '9';) value = 10 * value + *cursor++ - '0';
      return value;
  }
}

FUNCTION int parse_product(int x) {
  int value = parse_operand(x);
  while (*cursor == '*' || *cursor == '/') {
    const int divides = *cursor++ == '/', right = parse_operand(x);
    value = divides ? value / right : (int)((u32)value * right);
  }
  return value;
}

FUNCTION int parse_sum(int x) {
  u32 value = parse_product(x);
  while (*cursor == '+' || *cursor == '-')
    value += (*cursor++ == '+' ? 1u : -1u) * parse_product(x);
  return (int)value;
}

FUNCTION u32 calculator(u32 n) {
  u32 total = 0;
  for (u32 x = 0; x < n; ++x) {
    cursor = "(#+17)*(#-$)/(1+&#)-(-(3*#+!&$)*(12+$/7))+1000";
    total += parse_sum((int)x);
  }
  return total;
}

u32 entry(u32 program, u32 n) {
  switch (program) {
    case 0: return fib(n);
    case 1: return queens(n);
    case 2: return primes(n);
    case 3: return sort(n);
    case 4: return tree(n);
    default: return calculator(n);
  }
}
