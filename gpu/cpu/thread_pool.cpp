#include "gpu/cpu/thread_pool.h"

#include <chrono>
#include <utility>

namespace parrotlet::gpu::cpu {

namespace {

thread_local bool in_a_task = false;

/// The next op usually follows within a microsecond, which is what yielding can take. Returns whether it came.
template <class Test>
bool comes_at_once(const Test& test) {
    for (int tries = 0; tries < 500; ++tries) {
        if (test()) return true;
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
    return false;
}

}  // namespace

ThreadPool::ThreadPool(size_t threads) : stretches_(threads) {
    for (size_t thread = 1; thread < threads; ++thread) helpers_.emplace_back([this, thread] { help(thread); });
}

ThreadPool::~ThreadPool() {
    for (Stretch& stretch : stretches_) {
        stretch.left = closing;
        stretch.left.notify_one();
    }
}

size_t ThreadPool::size() const {
    return in_a_task ? 1 : stretches_.size();
}

void ThreadPool::share(size_t tasks, const std::function<void(size_t)>& work) {
    const size_t threads = stretches_.size();
    unfinished_.store(tasks, std::memory_order_relaxed);
    for (size_t thread = 0, first = 0; thread < threads; ++thread) {
        Stretch& stretch = stretches_[thread];
        stretch.work = &work;
        stretch.end = (tasks * (thread + 1) + threads - 1) / threads;
        stretch.left.store(static_cast<int>(stretch.end - std::exchange(first, stretch.end)),
                           std::memory_order_release);
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);  // A helper sees its tasks, or we see that it sleeps.
    for (size_t thread = 1; thread < threads; ++thread) stretches_[thread].left.notify_one();

    run_unclaimed(0);
    while (!comes_at_once([this] { return unfinished_ == 0; })) std::this_thread::yield();
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::run_unclaimed(size_t thread) {
    for (size_t turn = 0; turn < stretches_.size(); ++turn) {
        Stretch& stretch = stretches_[(thread + turn) % stretches_.size()];
        for (int left = stretch.left; left > 0; left = stretch.left) {
            if (!stretch.left.compare_exchange_weak(left, left - 1)) continue;
            in_a_task = true;
            try {
                (*stretch.work)(stretch.end - static_cast<size_t>(left));
            } catch (...) {
                const std::scoped_lock lock(failure_mutex_);
                failure_ = std::current_exception();
            }
            in_a_task = false;
            if (--unfinished_ == 0) return;
        }
    }
}

void ThreadPool::help(size_t thread) {
    constexpr auto patience = std::chrono::microseconds(500);  // A sleeping thread is slow to wake.
    const std::atomic<int>& left = stretches_[thread].left;
    while (left != closing) {
        run_unclaimed(thread);
        const auto last_busy = std::chrono::steady_clock::now();
        while (!comes_at_once([&] { return left != 0; })) {
            if (std::chrono::steady_clock::now() - last_busy > patience) {
                left.wait(0);
                break;
            }
            std::this_thread::yield();
        }
    }
}

}  // namespace parrotlet::gpu::cpu
