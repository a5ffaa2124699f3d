#include "machine/launch.h"

#include <algorithm>
#include <cfenv>
#include <numeric>

#include "machine/warp.h"

namespace frit::emulator {
namespace {

/// Keeps the caller's rounding and flushing out of a kernel, and the kernel's from the caller.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

/// Fresh pages would cost a small launch more than its instructions, so these are kept.
Row* borrow_rows(size_t count) {
  thread_local std::vector<Row> rows;
  if (rows.size() < count) rows.resize(count);
  return rows.data();
}

}  // namespace

Launch::Launch(const Program& program, const LaunchConfig& config, Heap& heap)
    : program(program),
      config(config),
      global(heap, config.device, program, clock),
      shared(program.static_shared_bytes + config.dynamic_shared_bytes, program.shared_granule,
             clock),
      random_state_(config.seed) {}

void Launch::run() {
  const DefaultFloatEnvironment environment;
  const size_t warp_count = round_up(threads(), kLanes) / kLanes;
  // With no barrier each warp runs to its end, so all can use the same registers, warm in cache.
  const size_t stride = program.has_block_barrier ? program.rows : 0;
  Row* const rows = borrow_rows(stride * (warp_count - 1) + program.rows);
  std::vector<Warp> warps;
  std::vector<Warp*> order;
  warps.reserve(warp_count);
  for (size_t i = 0; i < warp_count; ++i) {
    order.push_back(&warps.emplace_back(*this, i, rows + i * stride));
  }

  // A step that shares no factor with the number of blocks visits each of them once.
  const auto [x, y, z] = config.grid;
  const uint64_t blocks = uint64_t{x} * y * z;
  uint64_t step = random() % blocks;
  while (std::gcd(step, blocks) != 1) ++step;
  uint64_t block = random() % blocks;
  for (uint64_t done = 0; done < blocks; ++done, block = (block + step) % blocks) {
    block_index = {static_cast<uint32_t>(block % x), static_cast<uint32_t>(block / x % y),
                   static_cast<uint32_t>(block / x / y)};
    run_block(order);
  }
}

void Launch::run_block(std::span<Warp*> warps) {
  clock.start_block();
  bool is_starting = true;
  do {
    for (size_t i = 1; i < warps.size(); ++i) std::swap(warps[i], warps[random() % (i + 1)]);
    for (Warp* warp : warps) {
      if (is_starting) warp->start();
      warp->run();
    }
    is_starting = false;
  } while (pass_barrier(warps));
}

/// Returns false if the block has ended instead.
bool Launch::pass_barrier(std::span<Warp*> warps) {
  const auto waiting = std::ranges::find_if(warps, &Warp::barrier);
  if (waiting == warps.end()) return false;
  const Instruction& barrier = *(*waiting)->barrier();
  barrier_votes = 0;
  for (const Warp* warp : warps) {
    warp->require_all_at(barrier);
    if (barrier.handler)
      barrier_votes += std::popcount(true_lanes(warp->row(kExchange)) & warp->live());
  }
  clock.pass_block_barrier();
  for (Warp* warp : warps) warp->leave_barrier();
  return true;
}

/// SplitMix64.
uint64_t Launch::random() {
  uint64_t bits = random_state_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace frit::emulator
