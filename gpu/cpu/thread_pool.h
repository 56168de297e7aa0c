// The threads that share the tasks of one op, or that each take a stream of ops.
//
// Threads claim tasks, and an op ends when its tasks do. An OpenMP barrier instead waits for every thread, so each of
// a step's hundred ops would stall whenever the window or another program had taken a core.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace parrotlet::gpu::cpu {

class ThreadPool {
public:
    /// The calling thread is one of the `threads`.
    explicit ThreadPool(size_t threads);
    ~ThreadPool();

    /// One from within a task, whose own work is not shared again.
    [[nodiscard]] size_t size() const;

    /// Calls `work(task)` for each task below `tasks`, and returns, or throws what one threw, when all are done.
    template <class Work>
    void run(size_t tasks, const Work& work) {
        if (tasks == 1) {
            work(size_t{0});
        } else {
            share(tasks, std::cref(work));
        }
    }

private:
    void share(size_t tasks, const std::function<void(size_t)>& work);
    bool run_one_task();
    void help();

    static constexpr int closing = -1;

    const std::function<void(size_t)>* work_ = nullptr;
    int tasks_ = 0;
    std::atomic<int> unclaimed_ = 0;
    std::atomic<int> unfinished_ = 0;
    std::mutex failure_mutex_;
    std::exception_ptr failure_;
    std::vector<std::jthread> helpers_;
};

}  // namespace parrotlet::gpu::cpu
