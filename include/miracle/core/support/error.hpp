#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace miracle {

using Index = std::ptrdiff_t;

/// The data cannot give a result. A caller's mistake is a std::invalid_argument instead.
struct DataError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

namespace detail {
/// Refers to anything that a stream prints, so that the code which builds a message is compiled once.
struct Printable {
    const void* value;
    void (*print)(std::ostream&, const void*);

    template <class T>
    Printable(const T& part)
        : value(&part),
          print([](std::ostream& out, const void* held) { out << *static_cast<const T*>(held); }) {}
    Printable(const char* text)
        : value(text),
          print([](std::ostream& out, const void* held) { out << static_cast<const char*>(held); }) {}
};

__attribute__((noinline)) inline std::string print_all(std::initializer_list<Printable> parts) {
    std::ostringstream text;
    text.imbue(std::locale::classic());
    text.precision(10);
    for (const Printable& part : parts) part.print(text, part.value);
    return text.str();
}

template <class Error>
[[noreturn]] __attribute__((noinline)) void raise(std::initializer_list<Printable> parts) {
    throw Error(print_all(parts));
}
} // namespace detail

template <class... Parts>
std::string concat(const Parts&... parts) {
    return detail::print_all({parts...});
}

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
    detail::raise<DataError>({parts...});
}

template <class... Parts>
void require(bool holds, const Parts&... parts) {
    if (!holds) detail::raise<std::invalid_argument>({parts...});
}

/// "'a', 'b', 'c' and 12 more", for messages.
template <class Names>
std::string examples(const Names& names, Index most = 3) {
    std::string text;
    Index shown = 0;
    for (const auto& name : names) {
        if (shown == most) return concat(text, " and ", std::ssize(names) - most, " more");
        text += concat(shown++ > 0 ? ", '" : "'", std::string_view(name).substr(0, 80), "'");
    }
    return text;
}

namespace detail {
constexpr std::uint64_t infinity_bits = 0x7ffULL << 52U;

/// The volatile keeps an optimiser that assumes finite maths from seeing through the test.
inline std::uint64_t magnitude_bits(double x) {
    const volatile auto bits = std::bit_cast<std::uint64_t>(x);
    return bits & ~(1ULL << 63U);
}
} // namespace detail

/// A missing value is a NaN. These tests, unlike std::isnan, survive a user's -ffast-math.
inline const double missing = std::bit_cast<double>(0x7ff8ULL << 48U);
inline bool is_missing(double x) { return detail::magnitude_bits(x) > detail::infinity_bits; }
inline bool is_finite(double x) { return detail::magnitude_bits(x) < detail::infinity_bits; }

} // namespace miracle
