#pragma once

#include <miracle/core/support/buffer.hpp>

#include <algorithm>
#include <atomic>
#include <exception>
#include <string_view>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace miracle {

enum class InstructionSet { portable, avx2, avx512 };

constexpr std::string_view name(InstructionSet set) {
    if (set == InstructionSet::avx512) return "AVX-512";
    return set == InstructionSet::avx2 ? "AVX2" : "portable";
}

inline bool is_supported(InstructionSet set) {
#ifdef __x86_64__
    __builtin_cpu_init();
    if (set == InstructionSet::avx2) return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (set == InstructionSet::avx512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
#endif
    return set == InstructionSet::portable;
}

inline InstructionSet widest_instruction_set() {
    for (const auto set : {InstructionSet::avx512, InstructionSet::avx2})
        if (is_supported(set)) return set;
    return InstructionSet::portable;
}

/// What a job throws once its Execution's `stop` is set.
struct Stopped : std::runtime_error {
    Stopped() : std::runtime_error("the job was stopped") {}
};

/// Where work runs. The thread count never changes a result; the instruction set may round
/// differently.
struct Execution {
    int threads = 0; ///< 0: as many as OpenMP offers
    InstructionSet instructions = widest_instruction_set();
    Index parallel_work = 200'000;           ///< a loop of fewer multiply-adds runs on one thread
    const std::atomic<bool>* stop = nullptr; ///< another thread may set it, to end the job early

    void check_stop() const {
        if (stop != nullptr && *stop) throw Stopped();
    }

    /// Threads for a loop of about `work` multiply-adds; 1 inside another parallel region.
    int workers([[maybe_unused]] Index work) const {
#ifdef _OPENMP
        if (work >= parallel_work && omp_in_parallel() == 0)
            return threads > 0 ? threads : omp_get_max_threads();
#endif
        return 1;
    }

    void validate() const {
        require(threads >= 0 && threads <= 1024, "threads must be 0 to 1024, not ", threads);
        require(is_supported(instructions), "this processor has no ", name(instructions));
    }
};

namespace detail {
/// While other programs hold the cores, a short loop would mostly wait for its threads to be scheduled. So
/// after such a wait, loops run on the calling thread alone for twenty times as long.
class Crowding {
public:
    static bool has_passed(double now) { return now >= until().load(std::memory_order_relaxed); }

    static void note_wait(double seconds, double now) {
        if (seconds > 1e-3) until().store(now + std::min(0.2, 20 * seconds), std::memory_order_relaxed);
    }

private:
    static std::atomic<double>& until() {
        static std::atomic<double> time = 0;
        return time;
    }
};

/// Refers to a callable, so that the loops below are compiled once and not around each body.
template <class... Arguments>
class Callback {
public:
    template <class Body>
    Callback(const Body& body)
        : body_(&body), call_([](const void* held, Arguments... arguments) {
              (*static_cast<const Body*>(held))(arguments...);
          }) {}

    void operator()(Arguments... arguments) const { call_(body_, arguments...); }

private:
    const void* body_;
    void (*call_)(const void*, Arguments...);
};
} // namespace detail

/// Calls body(item, worker) for each item in [0, count), worker < workers. It must not throw.
/// A worker gets the same run of items every time, so it finds their data in its own cache.
__attribute__((noinline)) inline void parallel_for([[maybe_unused]] int workers, Index count,
                                                   detail::Callback<Index, int> body) {
#ifdef _OPENMP
    if (const double start = workers > 1 && count > 1 ? omp_get_wtime() : -1;
        detail::Crowding::has_passed(start)) {
        double last_begin = start;
        double last_end = start;
#pragma omp parallel num_threads(workers) reduction(max : last_begin, last_end)
        {
            last_begin = omp_get_wtime();
#pragma omp for schedule(static) nowait
            for (Index item = 0; item < count; ++item) body(item, omp_get_thread_num());
            last_end = omp_get_wtime();
        }
        const double end = omp_get_wtime();
        return detail::Crowding::note_wait(last_begin - start + end - last_end, end);
    }
#endif
    for (Index item = 0; item < count; ++item) body(item, 0);
}

/// Runs whole jobs, such as folds, side by side; the kernels inside them then run serially.
/// If jobs throw, the exception of the first is rethrown, as a plain loop would.
__attribute__((noinline)) inline void parallel_jobs(const Execution& execution, Index count,
                                                    detail::Callback<Index> job) {
    std::vector<std::exception_ptr> failures(count);
    std::atomic<bool> failed = false;
    std::atomic<Index> next = 0;
    const auto take_jobs = [&] {
        while (!failed) {
            const Index item = next++;
            if (item >= count) return;
            try {
                execution.check_stop();
                job(item);
            } catch (...) {
                failures[item] = std::current_exception();
                failed = true;
            }
        }
    };
#ifdef _OPENMP
    if (const int workers = execution.workers(execution.parallel_work); workers > 1 && count > 1) {
#pragma omp parallel num_threads(workers)
        take_jobs();
    }
#endif
    take_jobs(); // if no team did
    for (const auto& failure : failures)
        if (failure) std::rethrow_exception(failure);
}

} // namespace miracle
