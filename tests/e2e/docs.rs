//! The tables in the docs that are generated from the code. `UPDATE_DOCS=1 cargo test docs` rewrites them.

use wings_metadata::config::{DEFINITIONS, Definition};

/// Compares the table that follows `header` in `page` with `rows`.
fn check(page: &str, header: &str, rows: impl Iterator<Item = String>) {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(page);
    let text = std::fs::read_to_string(&path).unwrap();
    let (before, rest) = text.split_once(header).expect("the page has the table");
    let after = rest.find("\n\n").map_or("\n", |end| &rest[end..]);
    let rule = "| --- ".repeat(header.matches('|').count() - 1) + "|";
    let expected = format!("{before}{header}\n{rule}\n{}{after}", rows.collect::<Vec<_>>().join("\n"));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, expected).unwrap();
    }
    assert!(text == expected, "docs/{page} is stale: run `UPDATE_DOCS=1 cargo test docs`");
}

#[test]
fn the_api_table_is_current() {
    let rows = wings_broker::apis().map(|api| {
        format!("| {} | {} | {}-{} |", api.key, api.name, api.versions.start(), api.versions.end())
    });
    check("compatibility.md", "| Key | API | Versions |", rows);
}

#[test]
fn the_config_tables_are_current() {
    let row = |Definition { name, default, doc, .. }: &Definition| {
        format!(
            "| `{name}` | {} | {doc} |",
            default.filter(|value| !value.is_empty()).map_or("".into(), |value| format!("`{value}`"))
        )
    };
    let (idle, honoured): (Vec<_>, Vec<_>) =
        DEFINITIONS.iter().partition(|definition| definition.doc.starts_with("No effect"));
    check("configuration.md", "| Config | Default | Meaning |", honoured.into_iter().map(row));
    check(
        "configuration.md",
        "| Config | Default | Why it has no effect |",
        idle.into_iter().map(|config| row(config).replace("No effect: ", "")),
    );
}
