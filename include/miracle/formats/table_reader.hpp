#pragma once

#include <miracle/formats/records.hpp>

#include <deque>
#include <map>
#include <tuple>

namespace miracle::io {

/// What a line is to a format that wraps its table in lines of its own.
enum class Frame {
    none,
    metadata,     ///< the table lies below it
    begin,        ///< likewise, and a table without an `end` is truncated
    section,      ///< the table lies below it, up to the next section
    header,       ///< although it looks like a comment
    next_section, ///< ends a table that is a section
    end
};

struct Framing {
    /// Judges a line by its first characters: in lower case, and without an opening quote.
    Frame (*of)(std::string_view opening) = [](std::string_view) { return Frame::none; };
    std::string_view lacks_end{}; ///< what to say of a truncated table
};

/// The one reader of delimited text. It finds the separator and the header below any titles, comments or
/// framing, and then yields the rows.
class TableReader {
public:
    explicit TableReader(const Path& path, const Framing& framing = {})
        : path_(path), framing_(framing), records_(path) {
        look_ahead();
        if (ahead_.empty() && preamble_.empty()) fail(path.string(), ": the file is empty");
        choose_separator();
        if (!ahead_.empty()) find_header();
    }

    const Path& path() const { return path_; }
    char separator() const { return separator_; }
    const Names& header() const { return header_; }
    Index header_line() const { return header_record_.line; }
    Index width() const { return std::ssize(header_); }

    /// The lines above the header.
    const std::vector<Record>& preamble() const { return preamble_; }

    /// The fields of the next few rows, which stay unread.
    std::vector<Names> peek(std::size_t rows) const {
        std::vector<Names> fields;
        for (std::size_t r = 0; r < std::min(rows, ahead_.size()); ++r)
            fields.push_back(split_fields(path_, ahead_[r], separator_));
        return fields;
    }

    /// For a table without a header: the first row is data after all.
    void unread_header(const Names& headings = {}) {
        ahead_.push_front(header_record_);
        if (!headings.empty()) header_ = headings;
    }

    /// The next row, not yet split. False at the end of the table.
    bool next(Record& record) {
        while (!ended_) {
            if (!ahead_.empty()) {
                record = std::move(ahead_.front());
                ahead_.pop_front();
            } else if (is_all_ahead_ || !records_.next(record)) {
                if (needs_end_) fail(path_.string(), ": ", framing_.lacks_end);
                break;
            }
            if (ends_table(record)) break;
            if (!is_blank(record) && !(is_comment(record) && filled_width(record, separator_) < width()))
                return true;
        }
        ended_ = true;
        return false;
    }

    /// A row's fields, exactly width() of them. Programs drop empty fields from the end of a
    /// row, so `may_be_short` fills those in; elsewhere a short row is a sign of truncation.
    Names fields(const Record& record, bool may_be_short = false) const {
        Names row = split_fields(path_, record, separator_);
        while (row.size() > header_.size() && row.back().empty()) row.pop_back();
        if (row.size() > header_.size() || (row.size() < header_.size() && !may_be_short))
            fail_at(path_, record.line, "the row has ", row.size(), " fields, but the header on line ",
                    header_line(), " has ", width());
        row.resize(header_.size());
        return row;
    }

    /// The column with one of these heading keys, the earliest key first, or -1.
    Index find(std::initializer_list<std::string_view> keys) const {
        for (const auto key : keys)
            for (Index column = 0; column < width(); ++column)
                if (heading_key(header_[column]) == key) return column;
        return -1;
    }

private:
    static constexpr std::size_t sampled_rows = 60;
    static constexpr std::size_t sampled_bytes = std::size_t{4} << 20U;

    static std::string opening(const Record& record) {
        const std::string_view text = trim(record.text);
        return lower(text.substr(text.starts_with('"') ? 1 : 0, 32));
    }
    static bool is_comment(const Record& record) {
        return trim(record.text).starts_with('#') || record.text.starts_with("\"# ");
    }
    Frame frame(const Record& record) const { return framing_.of(opening(record)); }

    bool ends_table(const Record& record) const {
        const Frame kind = frame(record);
        return kind == Frame::end ||
               (has_sections_ && (kind == Frame::section || kind == Frame::next_section));
    }

    void look_ahead() {
        std::size_t bytes = 0;
        Record record;
        while ((ahead_.size() < sampled_rows && (bytes < sampled_bytes || ahead_.size() < 4)) &&
               records_.next(record)) {
            if (is_blank(record)) continue;
            if (const Frame kind = frame(record);
                kind == Frame::metadata || kind == Frame::begin || kind == Frame::section) {
                has_sections_ = kind == Frame::section;
                needs_end_ = kind == Frame::begin;
                std::ranges::move(ahead_, std::back_inserter(preamble_));
                ahead_.clear();
                preamble_.push_back(record);
            } else if (ends_table(record)) {
                needs_end_ = false;
                is_all_ahead_ = true;
                return;
            } else if (ahead_.empty() && (is_comment(record) || opening(record).starts_with("sep="))) {
                preamble_.push_back(record);
            } else {
                bytes += record.text.size();
                ahead_.push_back(record);
            }
        }
    }

    /// The number of fields up to the last that is not empty.
    static Index filled_width(const Record& record, char separator) {
        return shape(record, separator).filled_width;
    }

    struct Shape {
        Index width = 0;
        Index filled_width = 0;
        Index filled = 0;
    };

    static Shape shape(const Record& record, char separator) {
        Shape found;
        for (FieldCursor cursor(record.text, separator); !cursor.done();) {
            ++found.width;
            if (cursor.next().empty()) continue;
            ++found.filled;
            found.filled_width = found.width;
        }
        return found;
    }

    /// The separator that gives most rows one width. A row that it leaves whole says nothing
    /// against a tab, since the other three also occur inside fields.
    void choose_separator() {
        Index best = 0;
        for (const char separator : {'\t', ';', ',', ' '}) {
            std::map<Index, Index> rows_of_width;
            Index split_rows = 0;
            for (const Record& record : ahead_)
                if (const Index width = shape(record, separator).width; width > 1) {
                    ++rows_of_width[width];
                    ++split_rows;
                }
            const bool is_common = 2 * split_rows > std::ssize(ahead_);
            for (const auto& [width, rows] : rows_of_width)
                if (rows > best || (rows == best && separator == separator_))
                    std::tie(best, separator_, usual_width_) = std::tuple(rows, separator, width);
            if (is_common && separator_ == separator && (separator == '\t' || separator == ',')) return;
        }
    }

    /// Whether `record` has numbers in the same columns as `model`, and has some.
    bool resembles(const Record& record, const Record& model) const {
        FieldCursor a(record.text, separator_);
        FieldCursor b(model.text, separator_);
        bool has_number = false;
        while (!a.done() && !b.done()) {
            const std::string_view left = a.next();
            const std::string_view right = b.next();
            if (spells_missing(left) || spells_missing(right)) continue;
            const bool is_number = parse_with_either_mark(left).has_value();
            if (is_number != parse_with_either_mark(right).has_value()) return false;
            has_number = has_number || is_number;
        }
        return has_number;
    }

    void find_header() {
        const auto is_title = [&](const Record& record) {
            const Shape found = shape(record, separator_);
            return is_comment(record) || found.width < usual_width_ ||
                   (found.filled_width == 1 && usual_width_ > 1) ||
                   (2 * found.filled_width <= usual_width_ &&
                    found.filled_width < filled_width(ahead_.back(), separator_));
        };
        std::size_t first = 0;
        while (first + 1 < ahead_.size() && is_title(ahead_[first])) ++first;
        // A title may be as wide as a narrow table, whose header then shows by its name for the ids.
        const auto names_ids = [&](const Record& record) {
            return is_one_of(heading_key(FieldCursor(record.text, separator_).next()),
                             {"sample", "id", "iid", "sampleid", "samplename"});
        };
        if (first + 2 < ahead_.size() && !names_ids(ahead_[first]) && names_ids(ahead_[first + 1])) ++first;
        std::move(ahead_.begin(), ahead_.begin() + Index(first), std::back_inserter(preamble_));
        ahead_.erase(ahead_.begin(), ahead_.begin() + Index(first));

        // R's write.table leaves the row names without a heading, and some programs start their header with
        // #.
        const bool starts_with_data = resembles(ahead_.front(), ahead_.back());
        const Shape above = preamble_.empty() || frame(preamble_.back()) == Frame::metadata ||
                                    frame(preamble_.back()) == Frame::begin
                                ? Shape{}
                                : shape(preamble_.back(), separator_);
        const bool is_short = starts_with_data && above.filled > 0 && above.filled == usual_width_ - 1 &&
                              !is_comment(preamble_.back());
        const bool is_marked = above.filled == usual_width_ && is_comment(preamble_.back()) &&
                               (starts_with_data || frame(preamble_.back()) == Frame::header);
        if (is_short || is_marked) {
            header_record_ = std::move(preamble_.back());
            preamble_.pop_back();
        } else {
            header_record_ = std::move(ahead_.front());
            ahead_.pop_front();
        }
        header_ = split_fields(path_, header_record_, separator_);
        while (header_.size() > 1 && header_.back().empty()) header_.pop_back();
        if (is_short) header_.insert(header_.begin(), "");
        if (is_marked) header_[0] = std::string(trim(std::string_view(header_[0]).substr(1)));
    }

    Path path_;
    Framing framing_;
    RecordReader records_;
    std::vector<Record> preamble_;
    std::deque<Record> ahead_;
    Record header_record_;
    Names header_;
    char separator_ = '\t';
    Index usual_width_ = 1;
    bool has_sections_ = false;
    bool needs_end_ = false;
    bool is_all_ahead_ = false; ///< looking ahead reached the line that ends the table
    bool ended_ = false;
};

} // namespace miracle::io
