// Runs a grid on the host, a block at a time, with a fiber for each thread.
//
// A warp goes as far as it can before another moves, so that a missing barrier shows. Kernels are
// compiled with the sanitizers' calls, which end here as faults rather than ending the process.
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <numeric>
#include <random>
#include <vector>

namespace {

constexpr int WARP = 32, MOST_THREADS = 1024;
constexpr size_t STACK_BYTES = 512 << 10;

enum State { READY, AT_BARRIER, IN_WARP, DONE };
struct Place { unsigned thread, block; };
struct Fiber {
  jmp_buf start, paused;
  bool has_started;
  State state;
  void* site;
  unsigned mask;
  int source;
  uint64_t given, taken;
};

Fiber fibers[MOST_THREADS];
char* stacks;
jmp_buf scheduler;
Place place;
void (*kernel)(const void*);
const void* arguments;
const char* fault;
char *shared_start, *shared_stop;
std::map<uintptr_t, uintptr_t> regions;  // From each start to its stop.
uintptr_t recent_start, recent_stop;

[[noreturn]] void fail(const char* message) {
  fault = message;
  _longjmp(scheduler, 1);
}

void run_fiber(int number) {
  if (_setjmp(fibers[number].start)) {
    kernel(arguments);
    fibers[place.thread].state = DONE;
  }
  _longjmp(scheduler, 1);
}

void make_fiber(int number) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stacks + number * STACK_BYTES, 0, STACK_BYTES};
  makecontext(&context, (void (*)())run_fiber, 1, number);
  if (!_setjmp(scheduler)) setcontext(&context);
}

void resume(int thread) {
  Fiber& fiber = fibers[place.thread = thread];
  if (_setjmp(scheduler)) return;
  const bool has_started = fiber.has_started;
  fiber.has_started = true;
  _longjmp(has_started ? fiber.paused : fiber.start, 1);
}

uint64_t wait(State state, void* site, unsigned mask = 0, int source = 0, uint64_t value = 0) {
  Fiber& fiber = fibers[place.thread];
  if (state == IN_WARP && !(mask >> place.thread % WARP & mask >> source & 1))
    fail("a shuffle's mask leaves out its caller or its source");
  fiber.state = state, fiber.site = site, fiber.mask = mask, fiber.source = source;
  fiber.given = value;
  if (!_setjmp(fiber.paused)) _longjmp(scheduler, 1);
  return fibers[place.thread].taken;
}

// Completes each shuffle at which all of its mask has arrived, and says whether there was one.
bool meet_in_warp(Fiber* warp) {
  bool has_met = false;
  for (Fiber* first = warp; first < warp + WARP; ++first) {
    if (first->state != IN_WARP) continue;
    unsigned arrived = 0;
    for (int lane = 0; lane < WARP; ++lane) {
      const Fiber& other = warp[lane];
      if (other.state == IN_WARP && other.site == first->site && other.mask == first->mask)
        arrived |= 1u << lane;
    }
    if (arrived != first->mask) continue;
    for (int lane = 0; lane < WARP; ++lane)
      if (arrived >> lane & 1) warp[lane].taken = warp[warp[lane].source].given, warp[lane].state = READY;
    has_met = true;
  }
  return has_met;
}

void run_block(const std::vector<unsigned>& warps, const std::vector<unsigned>& lanes) {
  Fiber* const end = fibers + warps.size() * WARP;
  for (Fiber* fiber = fibers; fiber < end; ++fiber) fiber->state = READY, fiber->has_started = false;
  memset(shared_start, 0xa5, shared_stop - shared_start);
  while (true) {
    for (unsigned warp : warps) {
      do {
        for (unsigned lane : lanes)
          if (!fault && fibers[warp * WARP + lane].state == READY) resume(warp * WARP + lane);
      } while (!fault && meet_in_warp(fibers + warp * WARP));
    }
    if (fault || std::all_of(fibers, end, [](Fiber& f) { return f.state == DONE; })) return;
    for (Fiber* fiber = fibers; fiber < end; ++fiber) {
      if (fiber->state != AT_BARRIER || fiber->site != fibers[0].site)
        fault = "threads diverge at a barrier or a shuffle";
      fiber->state = READY;
    }
  }
}

std::vector<unsigned> ordered(unsigned count, unsigned order) {
  std::vector<unsigned> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  if (order % 3 == 1) std::reverse(numbers.begin(), numbers.end());
  if (order % 3 == 2) std::shuffle(numbers.begin(), numbers.end(), std::minstd_rand(order));
  return numbers;
}

inline void check(uintptr_t start, size_t bytes) {
  const uintptr_t stop = start + bytes;
  if (start - (uintptr_t)stacks < MOST_THREADS * STACK_BYTES) return;
  if (recent_start <= start && stop <= recent_stop) return;
  if ((uintptr_t)shared_start <= start && stop <= (uintptr_t)shared_stop) return;
  auto after = regions.upper_bound(start);
  if (after == regions.begin() || (--after)->second < stop) fail("an access is out of bounds");
  recent_start = after->first, recent_stop = after->second;
}

}  // namespace

extern "C" {

const Place* emulated_place() { return &place; }
void __syncthreads() { wait(AT_BARRIER, __builtin_return_address(0)); }
void __syncwarp(unsigned mask) {
  wait(IN_WARP, __builtin_return_address(0), mask, place.thread % WARP);
}
uint64_t emulated_shuffle(unsigned mask, uint64_t value, int member, int width) {
  const int source = (place.thread % WARP & -width) | (member & (width - 1));
  return wait(IN_WARP, __builtin_return_address(0), mask, source, value);
}

float widen_half(uint16_t half) {
  const float single = __builtin_bit_cast(_Float16, half);
  return single == single ? single : __builtin_bit_cast(float, 0x7fffffff);
}
uint16_t round_to_half(float single) {
  return single == single ? __builtin_bit_cast(uint16_t, (_Float16)single) : 0x7fff;
}

#define CHECKS(bytes)                                                        \
  void __asan_load##bytes##_noabort(uintptr_t start) { check(start, bytes); } \
  void __asan_store##bytes##_noabort(uintptr_t start) { check(start, bytes); }
CHECKS(1) CHECKS(2) CHECKS(4) CHECKS(8) CHECKS(16)
void __asan_loadN_noabort(uintptr_t start, size_t bytes) { check(start, bytes); }
void __asan_storeN_noabort(uintptr_t start, size_t bytes) { check(start, bytes); }
void __asan_handle_no_return() {}

#define FAULT(name, message) void __ubsan_handle_##name() { fail(message); }
FAULT(type_mismatch_v1, "an access is misaligned")
FAULT(add_overflow, "a signed integer overflows")
FAULT(sub_overflow, "a signed integer overflows")
FAULT(mul_overflow, "a signed integer overflows")
FAULT(negate_overflow, "a signed integer overflows")
FAULT(divrem_overflow, "an integer division is undefined")
FAULT(shift_out_of_bounds, "a shift is undefined")
FAULT(float_cast_overflow, "a float does not fit its integer type")

void allow(uintptr_t start, size_t bytes) { regions[start] = std::max(regions[start], start + bytes); }
void forbid(uintptr_t start) { regions.erase(start), recent_start = recent_stop = 0; }

// Returns what went wrong, or nothing.
const char* launch(void (*entry)(const void*), const void* block, unsigned blocks, unsigned threads,
                   char* const* shared, unsigned order) {
  if (!stacks) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    stacks = (char*)mmap(nullptr, MOST_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
    for (int number = 0; number < MOST_THREADS; ++number) make_fiber(number);
  }
  kernel = entry, arguments = block, fault = nullptr;
  shared_start = shared[0], shared_stop = shared[1];
  const auto warps = ordered(threads / WARP, order), lanes = ordered(WARP, order);
  for (unsigned number : ordered(blocks, order)) {
    place.block = number;
    if (!fault) run_block(warps, lanes);
  }
  return fault;
}
}
