#pragma once

#include <miracle/core/support/error.hpp>

#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

namespace miracle {

/// The bytes of a computation's working state. One function lists the values, and the stream
/// either saves or restores them, so the two directions cannot drift apart.
class StateStream {
public:
    StateStream() = default;
    explicit StateStream(std::string saved) : bytes_(std::move(saved)), is_restoring_(true) {}

    const std::string& bytes() const { return bytes_; }

    /// Takes plain values, spans, resizable arrays of such, and types with persist(StateStream&).
    template <class... Values>
    void operator()(Values&&... values) {
        (transfer(values), ...);
    }

    /// Appends plain values and arrays of them that are never restored, such as the parts of a key.
    template <class... Values>
    void write(const Values&... values) {
        (append(values), ...);
    }

private:
    template <class Value>
    void append(const Value& value) {
        if constexpr (requires { value.data(); }) {
            append(value.size());
            bytes_.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof(*value.data()));
        } else {
            bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
        }
    }

    template <class Value>
    void transfer(Value& value) {
        if constexpr (requires { value.persist(*this); }) {
            value.persist(*this);
        } else if constexpr (requires { value.data(); }) {
            auto size = static_cast<Index>(value.size());
            transfer(size);
            if constexpr (requires { value.resize(size, size), value.cols(); }) {
                Index rows = value.rows();
                Index cols = value.cols();
                (*this)(rows, cols);
                value.resize(rows, cols);
            } else if constexpr (requires { value.resize(size); }) {
                value.resize(size);
            }
            if (size != static_cast<Index>(value.size())) fail("the checkpoint does not fit this run");
            if constexpr (std::is_arithmetic_v<std::remove_pointer_t<decltype(value.data())>>)
                copy(value.data(), size * sizeof(*value.data()));
            else
                for (auto& element : value) transfer(element);
        } else {
            static_assert(std::is_trivially_copyable_v<Value>);
            copy(&value, sizeof value);
        }
    }

    void copy(void* value, std::size_t size) {
        if (size == 0) return;
        if (!is_restoring_) bytes_.append(static_cast<const char*>(value), size);
        else if (size > bytes_.size() - read_) fail("the checkpoint does not fit this run");
        else std::memcpy(value, bytes_.data() + std::exchange(read_, read_ + size), size);
    }

    std::string bytes_;
    bool is_restoring_ = false;
    std::size_t read_ = 0;
};

/// Where unfinished work is kept. Several threads may call it at once, with different keys.
/// A key covers the data and the settings, so other runs' checkpoints are never found.
class Checkpoints {
public:
    Checkpoints() = default;
    Checkpoints(const Checkpoints&) = delete;
    Checkpoints& operator=(const Checkpoints&) = delete;
    virtual ~Checkpoints() = default;

    virtual std::optional<std::string> load(std::uint64_t key) = 0;
    /// Whether saving now is worth its cost.
    virtual bool is_due(std::uint64_t key, bool is_finished) = 0;
    virtual void save(std::uint64_t key, const std::string& bytes) = 0;
};

} // namespace miracle
