// The threads that share the tasks of one op, or that each take a stream of ops.
//
// Each thread starts with its own stretch of the tasks, so that from op to op it meets the same data, and then takes
// what others have left. An op ends when its tasks do. An OpenMP barrier instead waits for every thread, so each of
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
        if (tasks == 1 || size() == 1) {
            for (size_t task = 0; task < tasks; ++task) work(task);
        } else {
            share(tasks, std::cref(work));
        }
    }

private:
    /// The tasks from end − left to end are unclaimed.
    struct alignas(64) Stretch {
        std::atomic<int> left = 0;
        size_t end = 0;
        const std::function<void(size_t)>* work = nullptr;
    };
    static constexpr int closing = -1;

    void share(size_t tasks, const std::function<void(size_t)>& work);
    void run_unclaimed(size_t thread);
    void help(size_t thread);

    std::vector<Stretch> stretches_;
    alignas(64) std::atomic<size_t> unfinished_ = 0;
    std::mutex failure_mutex_;
    std::exception_ptr failure_;
    std::vector<std::jthread> helpers_;
};

}  // namespace parrotlet::gpu::cpu
