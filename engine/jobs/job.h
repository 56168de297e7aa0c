// A job is a coroutine that gives way about every 50 ms, so that it reads as straight code and still shares the thread.
//
//   co_yield next_turn;    lets other jobs run
//   co_yield future;       does so until a worker has finished
//   co_yield Until{test};  does so until the test holds
//   co_yield other_job();  runs another coroutine to its end, and throws what that throws
#pragma once

#include <coroutine>
#include <functional>
#include <future>
#include <memory>
#include <utility>

#include "gpu/device.h"

namespace parrotlet {

inline gpu::Clock::time_point end_of_turn() {
    return gpu::Clock::now() + std::chrono::milliseconds(50);
}

struct NextTurn {};
constexpr NextTurn next_turn;

struct Until {
    std::function<bool()> holds;
};

class [[nodiscard]] Job {
public:
    struct promise_type {  // NOLINT(readability-identifier-naming): the language's name for it
        std::function<bool()> is_ready;
        std::unique_ptr<Job> inner;
        std::exception_ptr failure;

        Job get_return_object() { return Job(std::coroutine_handle<promise_type>::from_promise(*this)); }
        // NOLINTBEGIN(readability-convert-member-functions-to-static): the language calls them on an object
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { failure = std::current_exception(); }

        std::suspend_always yield_value(NextTurn /*turn*/) { return {}; }
        // NOLINTEND(readability-convert-member-functions-to-static)
        auto yield_value(Job&& job) {
            struct Outcome : std::suspend_always {
                std::exception_ptr* failure;
                void await_resume() const {
                    if (*failure) std::rethrow_exception(std::exchange(*failure, nullptr));
                }
            };
            inner = std::make_unique<Job>(std::move(job));
            return Outcome{{}, &failure};
        }
        std::suspend_always yield_value(const Until& until) {
            is_ready = until.holds;
            return {};
        }
        template <class Result>
        std::suspend_always yield_value(const std::future<Result>& future) {
            is_ready = [&future] { return has_finished(future); };
            return {};
        }
    };

    Job(Job&& other) noexcept : coroutine_(std::exchange(other.coroutine_, nullptr)) {}
    ~Job() {
        if (!coroutine_) return;
        coroutine_.promise().inner.reset();  // It may refer to this one's variables.
        coroutine_.destroy();
    }

    // NOLINTBEGIN(misc-no-recursion): as deep as jobs nest
    [[nodiscard]] bool can_advance() const {
        const promise_type& promise = coroutine_.promise();
        return promise.inner ? promise.inner->can_advance() : !promise.is_ready || promise.is_ready();
    }

    /// Takes one turn. Returns true at the end, and throws what the job throws.
    bool advance() {
        promise_type& promise = coroutine_.promise();
        try {
            if (promise.inner && !promise.inner->advance()) return false;
        } catch (...) {
            promise.failure = std::current_exception();
        }
        promise.inner.reset();
        promise.is_ready = nullptr;
        coroutine_.resume();
        if (promise.failure) std::rethrow_exception(promise.failure);
        return coroutine_.done();
    }
    // NOLINTEND(misc-no-recursion)

    template <class Result>
    static bool has_finished(const std::future<Result>& future) {
        return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    }

private:
    explicit Job(std::coroutine_handle<promise_type> coroutine) : coroutine_(coroutine) {}

    std::coroutine_handle<promise_type> coroutine_;
};

/// Starts slow work that needs neither a device nor the database on a thread of its own.
template <class Work>
auto on_worker(Work work) {
    return std::async(std::launch::async, std::move(work));
}

}  // namespace parrotlet
