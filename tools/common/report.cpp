#include "report.hpp"
#include "report_page.hpp"

#include <miracle/core/support/version.hpp>

#include <kainjow/mustache.hpp>

namespace tools {

namespace {
using Node = kainjow::mustache::data;

Node list_of(const Names& items) {
    Node list(Node::type::list);
    for (const auto& item : items) list.push_back(item);
    return list;
}

/// Inside a script element only "<" can end the data, and JSON has another way to write it.
std::string for_script(const std::string& json) {
    std::string safe;
    for (const char c : json) safe += c == '<' ? std::string("\\u003c") : std::string(1, c);
    return safe;
}

Node section_node(const Section& section) {
    Node node;
    node.set("heading", section.heading);
    node.set("text", section.text);
    node.set("has_table", !section.table.empty());
    Node rows(Node::type::list);
    for (std::size_t r = 1; r < section.table.size(); ++r) {
        const Names folded = section.folded.empty() ? Names{} : section.folded[r - 1];
        Node row("first", section.table[r].front());
        row.set("cells", list_of({section.table[r].begin() + 1, section.table[r].end()}));
        row.set("opens", !folded.empty());
        row.set("count", std::to_string(folded.size()));
        row.set("folded", list_of(folded));
        rows.push_back(row);
    }
    node.set("rows", rows);
    node.set("header", list_of(section.table.empty() ? Names{} : section.table[0]));
    Names figures;
    for (const HeatMap& map : section.heat_maps) figures.push_back(to_svg(map));
    for (const Chart& chart : section.charts) figures.push_back(to_svg(chart));
    node.set("figures", list_of(figures));
    node.set("has_findings", !section.findings.empty());
    node.set("findings", for_script(section.findings));
    return node;
}
} // namespace

std::string to_html(const Report& report, const Invocation& invocation) {
    Node page;
    page.set("title", report.title);
    page.set("conclusions", list_of(report.conclusions));
    Node sections(Node::type::list);
    for (const Section& section : report.sections) sections.push_back(section_node(section));
    page.set("sections", sections);
    page.set("notes", list_of(invocation.console.noted()));
    page.set("command", invocation.command_line);
    page.set("version", std::string(miracle::version));
    page.set("seed", std::to_string(invocation.seed));
    page.set("kernels", std::string(name(invocation.execution.instructions)));
    return kainjow::mustache::mustache(report_page).render(page);
}

} // namespace tools
