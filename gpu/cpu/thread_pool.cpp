#include "gpu/cpu/thread_pool.h"

#include <chrono>
#include <utility>

namespace parrotlet::gpu::cpu {

namespace {

thread_local bool in_a_task = false;

}  // namespace

ThreadPool::ThreadPool(size_t threads) {
    for (size_t helper = 1; helper < threads; ++helper) helpers_.emplace_back([this] { help(); });
}

ThreadPool::~ThreadPool() {
    unclaimed_ = closing;
    unclaimed_.notify_all();
}

size_t ThreadPool::size() const {
    return in_a_task ? 1 : helpers_.size() + 1;
}

void ThreadPool::share(size_t tasks, const std::function<void(size_t)>& work) {
    work_ = &work;
    tasks_ = static_cast<int>(tasks);
    unfinished_ = tasks_;
    unclaimed_ = tasks_;
    unclaimed_.notify_all();
    while (unfinished_ != 0) {
        if (!run_one_task()) std::this_thread::yield();
    }
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

bool ThreadPool::run_one_task() {
    for (int left = unclaimed_; left > 0;) {
        if (unclaimed_.compare_exchange_weak(left, left - 1)) {
            in_a_task = true;
            try {
                (*work_)(static_cast<size_t>(tasks_ - left));
            } catch (...) {
                const std::scoped_lock lock(failure_mutex_);
                failure_ = std::current_exception();
            }
            in_a_task = false;
            --unfinished_;
            return true;
        }
    }
    return false;
}

void ThreadPool::help() {
    // The next op usually follows within microseconds, far sooner than a sleeping thread wakes.
    constexpr auto patience = std::chrono::microseconds(500);
    auto last_busy = std::chrono::steady_clock::now();
    while (unclaimed_ != closing) {
        if (!run_one_task()) {
            if (std::chrono::steady_clock::now() - last_busy < patience) {
                std::this_thread::yield();
                continue;
            }
            unclaimed_.wait(0);
        }
        last_busy = std::chrono::steady_clock::now();
    }
}

}  // namespace parrotlet::gpu::cpu
