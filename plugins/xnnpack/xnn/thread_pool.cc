// The pthreadpool functions that XNNPACK imports, on the host's threads.
#include "xnn/thread_pool.h"

#include <pthreadpool.h>

#include <array>
#include <tuple>

namespace {

// The last `kTiled` of a loop nest's axes advance a tile at a time.
template <size_t kAxes, size_t kTiled>
struct TiledLoopNest {
  std::array<size_t, kAxes> ranges;
  std::array<size_t, kTiled> tiles;

  size_t tile(size_t axis) const { return axis + kTiled < kAxes ? 1 : tiles[axis + kTiled - kAxes]; }
  size_t CountIterations(size_t axis) const { return (ranges[axis] + tile(axis) - 1) / tile(axis); }

  // Calls `task(worker, start of each axis..., size of each tile...)` for iterations `begin` to `end` of the nest.
  template <class Task>
  void Visit(size_t worker, size_t begin, size_t end, const Task& task) const {
    std::array<size_t, kAxes + kTiled> arguments;
    for (size_t axis = kAxes, rest = begin; axis-- > 0; rest /= CountIterations(axis)) {
      arguments[axis] = rest % CountIterations(axis) * tile(axis);
    }
    for (size_t iteration = begin; iteration < end; ++iteration) {
      for (size_t axis = kAxes - kTiled; axis < kAxes; ++axis) {
        arguments[axis + kTiled] = std::min(tile(axis), ranges[axis] - arguments[axis]);
      }
      std::apply([&](auto... values) { task(worker, values...); }, arguments);
      for (size_t axis = kAxes; axis-- > 0; arguments[axis] = 0) {
        arguments[axis] += tile(axis);
        if (arguments[axis] < ranges[axis]) break;
      }
    }
  }
};

template <size_t kAxes, size_t kTiled, class Task>
void Parallelize(pthreadpool_t pool, const TiledLoopNest<kAxes, kTiled>& nest, const Task& task) {
  size_t total = 1;
  for (size_t axis = 0; axis < kAxes; ++axis) total *= nest.CountIterations(axis);
  pool->ForEachRange(total, [&](int64_t worker, int64_t begin, int64_t end) { nest.Visit(worker, begin, end, task); });
}

// XNNPACK's tasks have three signatures. Every core uses the kernels of the default microarchitecture.
template <class Task>
auto BindContext(Task task, void* context) {
  return [=](size_t /*worker*/, auto... values) { task(context, values...); };
}
template <class Task>
auto BindContextAndThread(Task task, void* context) {
  return [=](size_t worker, auto... values) { task(context, worker, values...); };
}
template <class Task>
auto BindContextAndUarch(Task task, void* context, uint32_t uarch) {
  return [=](size_t /*worker*/, auto... values) { task(context, uarch, values...); };
}

}  // namespace

size_t pthreadpool_get_threads_count(pthreadpool_t pool) { return pool ? pool->count() : 1; }

void pthreadpool_parallelize_1d(pthreadpool_t pool, pthreadpool_task_1d_t task, void* context, size_t i,
                                uint32_t /*flags*/) {
  Parallelize<1, 0>(pool, {{i}}, BindContext(task, context));
}

void pthreadpool_parallelize_2d(pthreadpool_t pool, pthreadpool_task_2d_t task, void* context, size_t i, size_t j,
                                uint32_t /*flags*/) {
  Parallelize<2, 0>(pool, {{i, j}}, BindContext(task, context));
}

void pthreadpool_parallelize_3d(pthreadpool_t pool, pthreadpool_task_3d_t task, void* context, size_t i, size_t j,
                                size_t k, uint32_t /*flags*/) {
  Parallelize<3, 0>(pool, {{i, j, k}}, BindContext(task, context));
}

void pthreadpool_parallelize_4d(pthreadpool_t pool, pthreadpool_task_4d_t task, void* context, size_t i, size_t j,
                                size_t k, size_t l, uint32_t /*flags*/) {
  Parallelize<4, 0>(pool, {{i, j, k, l}}, BindContext(task, context));
}

void pthreadpool_parallelize_5d(pthreadpool_t pool, pthreadpool_task_5d_t task, void* context, size_t i, size_t j,
                                size_t k, size_t l, size_t m, uint32_t /*flags*/) {
  Parallelize<5, 0>(pool, {{i, j, k, l, m}}, BindContext(task, context));
}

void pthreadpool_parallelize_1d_tile_1d(pthreadpool_t pool, pthreadpool_task_1d_tile_1d_t task, void* context, size_t i,
                                        size_t tile_i, uint32_t /*flags*/) {
  Parallelize<1, 1>(pool, {{i}, {tile_i}}, BindContext(task, context));
}

void pthreadpool_parallelize_2d_tile_1d(pthreadpool_t pool, pthreadpool_task_2d_tile_1d_t task, void* context, size_t i,
                                        size_t j, size_t tile_j, uint32_t /*flags*/) {
  Parallelize<2, 1>(pool, {{i, j}, {tile_j}}, BindContext(task, context));
}

void pthreadpool_parallelize_3d_tile_1d(pthreadpool_t pool, pthreadpool_task_3d_tile_1d_t task, void* context, size_t i,
                                        size_t j, size_t k, size_t tile_k, uint32_t /*flags*/) {
  Parallelize<3, 1>(pool, {{i, j, k}, {tile_k}}, BindContext(task, context));
}

void pthreadpool_parallelize_2d_tile_2d(pthreadpool_t pool, pthreadpool_task_2d_tile_2d_t task, void* context, size_t i,
                                        size_t j, size_t tile_i, size_t tile_j, uint32_t /*flags*/) {
  Parallelize<2, 2>(pool, {{i, j}, {tile_i, tile_j}}, BindContext(task, context));
}

void pthreadpool_parallelize_3d_tile_2d(pthreadpool_t pool, pthreadpool_task_3d_tile_2d_t task, void* context, size_t i,
                                        size_t j, size_t k, size_t tile_j, size_t tile_k, uint32_t /*flags*/) {
  Parallelize<3, 2>(pool, {{i, j, k}, {tile_j, tile_k}}, BindContext(task, context));
}

void pthreadpool_parallelize_4d_tile_2d(pthreadpool_t pool, pthreadpool_task_4d_tile_2d_t task, void* context, size_t i,
                                        size_t j, size_t k, size_t l, size_t tile_k, size_t tile_l,
                                        uint32_t /*flags*/) {
  Parallelize<4, 2>(pool, {{i, j, k, l}, {tile_k, tile_l}}, BindContext(task, context));
}

void pthreadpool_parallelize_5d_tile_2d(pthreadpool_t pool, pthreadpool_task_5d_tile_2d_t task, void* context, size_t i,
                                        size_t j, size_t k, size_t l, size_t m, size_t tile_l, size_t tile_m,
                                        uint32_t /*flags*/) {
  Parallelize<5, 2>(pool, {{i, j, k, l, m}, {tile_l, tile_m}}, BindContext(task, context));
}

void pthreadpool_parallelize_6d_tile_2d(pthreadpool_t pool, pthreadpool_task_6d_tile_2d_t task, void* context, size_t i,
                                        size_t j, size_t k, size_t l, size_t m, size_t n, size_t tile_m, size_t tile_n,
                                        uint32_t /*flags*/) {
  Parallelize<6, 2>(pool, {{i, j, k, l, m, n}, {tile_m, tile_n}}, BindContext(task, context));
}

void pthreadpool_parallelize_1d_with_thread(pthreadpool_t pool, pthreadpool_task_1d_with_thread_t task, void* context,
                                            size_t i, uint32_t /*flags*/) {
  Parallelize<1, 0>(pool, {{i}}, BindContextAndThread(task, context));
}

void pthreadpool_parallelize_2d_with_thread(pthreadpool_t pool, pthreadpool_task_2d_with_thread_t task, void* context,
                                            size_t i, size_t j, uint32_t /*flags*/) {
  Parallelize<2, 0>(pool, {{i, j}}, BindContextAndThread(task, context));
}

void pthreadpool_parallelize_3d_tile_1d_with_thread(pthreadpool_t pool, pthreadpool_task_3d_tile_1d_with_thread_t task,
                                                    void* context, size_t i, size_t j, size_t k, size_t tile_k,
                                                    uint32_t /*flags*/) {
  Parallelize<3, 1>(pool, {{i, j, k}, {tile_k}}, BindContextAndThread(task, context));
}

// Only XNNPACK's builds for Arm import the rest.

void pthreadpool_parallelize_2d_tile_1d_with_uarch(pthreadpool_t pool, pthreadpool_task_2d_tile_1d_with_id_t task,
                                                   void* context, uint32_t uarch, uint32_t /*last_kind*/, size_t i,
                                                   size_t j, size_t tile_j, uint32_t /*flags*/) {
  Parallelize<2, 1>(pool, {{i, j}, {tile_j}}, BindContextAndUarch(task, context, uarch));
}

void pthreadpool_parallelize_3d_tile_1d_with_uarch(pthreadpool_t pool, pthreadpool_task_3d_tile_1d_with_id_t task,
                                                   void* context, uint32_t uarch, uint32_t /*last_kind*/, size_t i,
                                                   size_t j, size_t k, size_t tile_k, uint32_t /*flags*/) {
  Parallelize<3, 1>(pool, {{i, j, k}, {tile_k}}, BindContextAndUarch(task, context, uarch));
}

void pthreadpool_parallelize_2d_tile_2d_with_uarch(pthreadpool_t pool, pthreadpool_task_2d_tile_2d_with_id_t task,
                                                   void* context, uint32_t uarch, uint32_t /*last_kind*/, size_t i,
                                                   size_t j, size_t tile_i, size_t tile_j, uint32_t /*flags*/) {
  Parallelize<2, 2>(pool, {{i, j}, {tile_i, tile_j}}, BindContextAndUarch(task, context, uarch));
}

void pthreadpool_parallelize_3d_tile_2d_with_uarch(pthreadpool_t pool, pthreadpool_task_3d_tile_2d_with_id_t task,
                                                   void* context, uint32_t uarch, uint32_t /*last_kind*/, size_t i,
                                                   size_t j, size_t k, size_t tile_j, size_t tile_k,
                                                   uint32_t /*flags*/) {
  Parallelize<3, 2>(pool, {{i, j, k}, {tile_j, tile_k}}, BindContextAndUarch(task, context, uarch));
}

void pthreadpool_parallelize_4d_tile_2d_with_uarch(pthreadpool_t pool, pthreadpool_task_4d_tile_2d_with_id_t task,
                                                   void* context, uint32_t uarch, uint32_t /*last_kind*/, size_t i,
                                                   size_t j, size_t k, size_t l, size_t tile_k, size_t tile_l,
                                                   uint32_t /*flags*/) {
  Parallelize<4, 2>(pool, {{i, j, k, l}, {tile_k, tile_l}}, BindContextAndUarch(task, context, uarch));
}

void pthreadpool_parallelize_3d_tile_1d_with_uarch_with_thread(pthreadpool_t pool,
                                                               pthreadpool_task_3d_tile_1d_with_id_with_thread_t task,
                                                               void* context, uint32_t uarch, uint32_t /*last_kind*/,
                                                               size_t i, size_t j, size_t k, size_t tile_k,
                                                               uint32_t /*flags*/) {
  Parallelize<3, 1>(pool, {{i, j, k}, {tile_k}},
                    [=](size_t worker, auto... values) { task(context, uarch, worker, values...); });
}
