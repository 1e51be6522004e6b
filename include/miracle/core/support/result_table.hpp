#pragma once

#include <miracle/core/support/indices.hpp>

#include <algorithm>
#include <type_traits>
#include <variant>

namespace miracle {

/// Named columns of text, numbers or counts, as the programs write them. A gap is `missing`.
class ResultTable {
public:
    using Column = std::variant<Names, std::vector<double>, Indices>;

    explicit ResultTable(Names header) : header_(std::move(header)), columns_(header_.size()) {}

    const Names& header() const { return header_; }
    const std::vector<Column>& columns() const { return columns_; }
    Index rows() const { return rows_; }

    const Names& text(std::string_view heading) const { return typed<std::string>(heading); }
    const std::vector<double>& numbers(std::string_view heading) const { return typed<double>(heading); }
    const Indices& counts(std::string_view heading) const { return typed<Index>(heading); }

    /// The cells of another table's row.
    struct Row {
        const ResultTable& table;
        Index number;
    };

    /// Each cell is a name, a number, a Row or a range of them. The first row sets the columns' types.
    template <class... Cells>
    void add_row(const Cells&... cells) {
        std::size_t next = 0;
        (add(cells, next), ...);
        require(next == columns_.size(), "a row of ", next, " cells does not fit ", columns_.size(),
                " columns");
        ++rows_;
    }

private:
    template <class Cell>
    void add(const Cell& cell, std::size_t& next) {
        if constexpr (std::is_convertible_v<Cell, std::string_view>) push(std::string(cell), next++);
        else if constexpr (std::is_same_v<Cell, Row>)
            for (const Column& column : cell.table.columns_)
                std::visit([&](const auto& cells) { add(cells[cell.number], next); }, column);
        else if constexpr (std::is_integral_v<Cell>) push(static_cast<Index>(cell), next++);
        else if constexpr (std::is_floating_point_v<Cell>) push(static_cast<double>(cell), next++);
        else
            for (const auto& each : cell) add(each, next);
    }

    template <class T>
    void push(T value, std::size_t column) {
        if (rows_ == 0) columns_.at(column) = std::vector<T>();
        std::get<std::vector<T>>(columns_.at(column)).push_back(std::move(value));
    }

    template <class T>
    const std::vector<T>& typed(std::string_view heading) const {
        static const std::vector<T> none;
        const auto found = std::find(header_.begin(), header_.end(), heading);
        require(found != header_.end(), "the table has no column '", heading, "', only ",
                examples(header_, 20));
        const auto* values = std::get_if<std::vector<T>>(&columns_[found - header_.begin()]);
        require(values != nullptr || rows_ == 0, "the column '", heading, "' holds another type");
        return values != nullptr ? *values : none;
    }

    Names header_;
    std::vector<Column> columns_;
    Index rows_ = 0;
};

} // namespace miracle
