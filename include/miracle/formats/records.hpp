#pragma once

#include <miracle/formats/text.hpp>
#include <miracle/formats/text_file.hpp>

#include <utility>

namespace miracle::io {

inline constexpr std::size_t max_line_bytes = std::size_t{64} << 20U;
inline constexpr std::size_t max_columns = 2'000'000;

/// A line, or several if a quoted field spans them.
struct Record {
    std::string text;
    Index line = 0;
};

template <class... Parts>
[[noreturn]] void fail_at(const Path& path, Index line, const Parts&... parts) {
    fail(path.string(), ", line ", line, ": ", parts...);
}

/// Cuts a file into records at LF, CRLF or CR.
class RecordReader {
public:
    /// In a format without quoting, every line is a record.
    explicit RecordReader(const Path& path, bool has_quoting = true)
        : path_(path), file_(path), has_quoting_(has_quoting) {}

    /// Reuses the record's memory. False at the end of the file.
    bool next(Record& record) {
        std::size_t end = 0;
        Index inner_lines = 0;
        while (!find_end(end, inner_lines)) {
            if (buffer_.size() - start_ > max_line_bytes) too_long();
            buffer_.erase(0, std::exchange(start_, 0));
            at_end_ = !file_.read(buffer_, std::max(buffer_.size(), std::size_t{1} << 18U));
            newline_ = 0;
        }
        if (start_ == buffer_.size()) return false;
        if (end > max_line_bytes) too_long();
        record.text.assign(buffer_, start_, end);
        record.line = line_;
        if (record.text.find('\0') != std::string::npos)
            fail_at(path_, line_, "this is not a text table; save it as CSV or tab-separated text");
        start_ =
            std::min(buffer_.size(), start_ + end + (buffer_.compare(start_ + end, 2, "\r\n") == 0 ? 2 : 1));
        line_ += 1 + inner_lines;
        return true;
    }

private:
    [[noreturn]] void too_long() const {
        fail_at(path_, line_, "the line is longer than the limit of ", max_line_bytes >> 20U,
                " MiB, or a quote is never closed");
    }

    /// The first line break at or after `from`. The LF is remembered, or a file of CRs would be
    /// searched to its end for every line.
    std::size_t line_break(std::size_t from) {
        if (newline_ <= from) newline_ = std::min(buffer_.find('\n', from), buffer_.size());
        return std::min(std::string_view(buffer_).substr(0, newline_).find('\r', from), newline_);
    }

    bool opens_field(std::size_t quote) const {
        while (quote > start_ && buffer_[quote - 1] == ' ') --quote;
        return quote == start_ || std::string_view("\t,;").find(buffer_[quote - 1]) != std::string_view::npos;
    }

    /// The quote that closes the one at `open`, or npos.
    std::size_t closing_quote(std::size_t open) const {
        std::size_t quote = buffer_.find('"', open + 1);
        while (quote != std::string::npos && buffer_[quote + 1] == '"') quote = buffer_.find('"', quote + 2);
        return quote;
    }

    /// Sets the record's length, or returns false if that needs more of the file.
    bool find_end(std::size_t& length, Index& inner_lines) {
        const std::string_view text = buffer_;
        std::size_t end = line_break(start_);
        inner_lines = 0;
        const bool is_remark = text.substr(start_).starts_with('#') || text.substr(start_).starts_with('!');
        // A remark may leave a quote open, so it ends with its line; but among LFs, a lone CR within quotes
        // ends no line.
        while (is_remark && newline_ < text.size() && end + 1 < newline_ &&
               std::ranges::count(text.substr(start_, end - start_), '"') % 2 == 1)
            end = line_break(end + 1);
        for (std::size_t at = start_; !is_remark && has_quoting_; ++at) {
            at = text.substr(0, end).find('"', at);
            if (at == std::string_view::npos) break;
            if (!opens_field(at)) continue;
            at = closing_quote(at);
            if (at == std::string::npos && at_end_) fail_at(path_, line_, "a quote is never closed");
            if (at == std::string::npos) return false;
            for (; end < at; end = line_break(end + 1)) inner_lines += text.substr(end, 2) == "\r\n" ? 0 : 1;
        }
        length = end - start_;
        return at_end_ || end + 1 < text.size();
    }

    Path path_;
    TextFile file_;
    bool has_quoting_;
    std::string buffer_;
    std::size_t start_ = 0;
    std::size_t newline_ = 0;
    Index line_ = 1;
    bool at_end_ = false;
};

/// Walks over a record's fields. The separator ' ' stands for any run of spaces and tabs.
class FieldCursor {
public:
    FieldCursor(std::string_view record, char separator)
        : rest_(separator == ' ' ? trim(record) : record), separator_(separator) {}

    bool done() const { return done_; }

    /// The next field, trimmed and unquoted; valid until the next call.
    std::string_view next() {
        while (rest_.starts_with(' ') || (separator_ != '\t' && rest_.starts_with('\t')))
            rest_.remove_prefix(1);
        const bool quoted = rest_.starts_with('"');
        if (quoted) unquote();
        const std::size_t end = separator_ == ' ' ? rest_.find_first_of(" \t") : rest_.find(separator_);
        std::string_view field = rest_.substr(0, end);
        done_ = end == std::string_view::npos;
        rest_.remove_prefix(done_ ? rest_.size() : end + 1);
        field = trim(quoted ? std::string_view(unquoted_.append(field)) : field);
        if (field.starts_with('\'') && needs_apostrophe(field)) field.remove_prefix(1);
        return field;
    }

    /// Takes the next field if it is a plain number, which is most of a large table.
    bool next_number(double& value) {
        const char* end = rest_.data() + rest_.size();
        const auto parsed = fast_float::from_chars(rest_.data(), end, value);
        if (parsed.ec != std::errc() || (parsed.ptr != end && *parsed.ptr != separator_) ||
            !is_digit(parsed.ptr[-1]))
            return false;
        done_ = parsed.ptr == end;
        rest_ = done_ ? std::string_view() : std::string_view(parsed.ptr + 1, end);
        return true;
    }

private:
    void unquote() {
        unquoted_.clear();
        while (true) {
            const std::size_t close = std::min(rest_.find('"', 1), rest_.size());
            unquoted_ += rest_.substr(1, close - 1);
            rest_.remove_prefix(std::min(close + 1, rest_.size()));
            if (!rest_.starts_with('"')) return;
            unquoted_ += '"';
        }
    }

    std::string_view rest_;
    char separator_;
    bool done_ = false;
    std::string unquoted_;
};

inline Names split_fields(const Path& path, const Record& record, char separator) {
    Names fields;
    for (FieldCursor cursor(record.text, separator); !cursor.done();) {
        if (fields.size() == max_columns)
            fail_at(path, record.line, "there are more columns than the limit of ", max_columns);
        fields.emplace_back(cursor.next());
    }
    return fields;
}

/// Nothing but separators, spaces and empty quotes.
inline bool is_blank(const Record& record) {
    return record.text.find_first_not_of(" \t,;\"\x1A") == std::string::npos;
}

/// The first field of each line.
inline Names read_id_list(const Path& path) {
    Names ids;
    RecordReader reader(path);
    for (Record record; reader.next(record);)
        if (!is_blank(record)) ids.emplace_back(FieldCursor(record.text, '\t').next());
    if (ids.empty()) fail(path.string(), ": the file is empty");
    return ids;
}

} // namespace miracle::io
