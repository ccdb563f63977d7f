//! Joins the page's markup, style, scripts and data into one file.

use super::budget;
use super::page::Page;

/// They share one scope, and `main.js` starts the page.
const SCRIPTS: [&str; 26] = [
    include_str!("web/dom.js"),
    include_str!("web/data.js"),
    include_str!("web/format.js"),
    include_str!("web/names.js"),
    include_str!("web/sentences.js"),
    include_str!("web/address.js"),
    include_str!("web/commands.js"),
    include_str!("web/query.js"),
    include_str!("web/theme.js"),
    include_str!("web/tooltip.js"),
    include_str!("web/table.js"),
    include_str!("web/lanes.js"),
    include_str!("web/painter.js"),
    include_str!("web/timeline.js"),
    include_str!("web/controls.js"),
    include_str!("web/steps.js"),
    include_str!("web/charts.js"),
    include_str!("web/visits.js"),
    include_str!("web/op-details.js"),
    include_str!("web/ops.js"),
    include_str!("web/search.js"),
    include_str!("web/keys.js"),
    include_str!("web/counters.js"),
    include_str!("web/flame.js"),
    include_str!("web/summaries.js"),
    include_str!("web/main.js"),
];

pub fn of(page: &Page) -> String {
    // The data goes in last, so that nothing in it is taken for a placeholder.
    include_str!("web/page.html")
        .replacen("/* page.css */", include_str!("web/page.css"), 1)
        .replacen("/* the scripts */", &joined_scripts(), 1)
        .replacen("\"the report's data\"", &budget::json(page), 1)
}

/// The scripts are modules, so that each can be checked. Joined, they need no imports.
fn joined_scripts() -> String {
    let mut joined = String::new();
    let mut is_in_import = false;
    for line in SCRIPTS.iter().flat_map(|script| script.lines()) {
        if is_in_import || line.starts_with("import ") {
            is_in_import = !line.ends_with(';');
        } else {
            joined.push_str(line);
            joined.push('\n');
        }
    }
    joined
}
