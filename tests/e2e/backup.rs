//! Backup, restore, and moving a node.

use std::path::Path;

use rustix::process::Signal;

use crate::support::process::command;
use crate::support::{NewBatch, Record, Wings, eventually, noise};

/// Runs a command on the stores of a broker that has been stopped.
fn offline(wings: &Wings, args: &[&str], path: &Path) -> Result<(), String> {
    let output = command().args(args).arg(path).args(wings.stores()).output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
}

/// Leaves records in a segment, in a folio and inline, and returns all that there are.
fn fill(wings: &Wings) -> Vec<(i64, Record)> {
    let mut client = wings.client();
    client.produce("t", 0, &NewBatch::of(["compacted"])).unwrap();
    wings.compact("t");
    client.produce("t", 0, &NewBatch::of([noise(200_000)])).unwrap();
    client.produce("t", 0, &NewBatch::of(["inline"])).unwrap();
    client.read("t", 0, 0)
}

#[test]
fn a_backup_is_restored_after_further_compaction_and_nothing_is_deleted_until_the_operator_says() {
    let mut wings = Wings::start();
    let backup = wings.folder.path().join("backup");
    wings.create_topic("t", 1, &[]);
    let records = fill(&wings);
    let folios = wings.files("folios");
    wings.stop(Signal::TERM);
    offline(&wings, &["backup", "--to"], &backup).unwrap();
    assert!(offline(&wings, &["backup", "--to"], &backup).unwrap_err().contains("backup"));
    wings.resume();
    assert!(wings.run(&["gc", "status"]).contains("is on"));
    fill(&wings);
    eventually("the folios of the backup are deleted", || folios.iter().all(|folio| !folio.exists()));
    wings.stop(Signal::KILL);
    let newer = wings.files("tables").pop().unwrap();

    assert!(offline(&wings, &["restore", "--from"], &backup).unwrap_err().contains("empty"));
    wings.lose_metadata();
    offline(&wings, &["restore", "--from"], &backup).unwrap();
    wings.resume();
    assert!(wings.client().read("t", 0, 0) == records);
    assert!(wings.run(&["gc", "status"]).contains("is off"));
    let records = fill(&wings);
    std::thread::sleep(std::time::Duration::from_secs(6));
    assert!(newer.exists() && folios.iter().all(|folio| folio.exists()));

    assert!(wings.run(&["gc", "resume"]).contains("is on"));
    eventually("what the metadata does not name is deleted", || {
        !newer.exists() && folios.iter().all(|folio| !folio.exists())
    });
    assert!(wings.client().read("t", 0, 0) == records);
}

#[test]
fn a_damaged_backup_is_refused_and_changes_nothing() {
    let mut wings = Wings::start();
    let backup = wings.folder.path().join("backup");
    wings.create_topic("t", 1, &[]);
    fill(&wings);
    wings.stop(Signal::TERM);
    offline(&wings, &["backup", "--to"], &backup).unwrap();
    wings.lose_metadata();
    let marker = || std::fs::read(wings.data().join("store/cluster")).unwrap();
    let before = marker();
    std::fs::remove_dir_all(backup.join("tables")).unwrap();
    assert!(offline(&wings, &["restore", "--from"], &backup).unwrap_err().contains("is missing"));
    assert_eq!(marker(), before);
    let bytes = std::fs::read(backup.join("backup")).unwrap();
    std::fs::write(backup.join("backup"), &bytes[..bytes.len() - 1]).unwrap();
    assert!(offline(&wings, &["restore", "--from"], &backup).unwrap_err().contains("checksum"));
}

#[test]
fn a_single_node_moves_with_every_offset() {
    let (mut old, mut new) = (Wings::start_embedded(&[]), Wings::start());
    old.create_topic("t", 1, &[]);
    let records = fill(&old);
    old.stop(Signal::TERM);
    new.stop(Signal::TERM);
    assert!(
        offline(&new, &["move", "--from-data-dir"], &old.data()).unwrap_err().contains("choose an empty one")
    );
    std::fs::remove_dir_all(new.data().join("store")).unwrap();
    new.lose_metadata();
    offline(&new, &["move", "--from-data-dir"], &old.data()).unwrap();
    new.resume();
    assert!(new.client().read("t", 0, 0) == records);
    assert_eq!(new.client().produce("t", 0, &NewBatch::of(["next"])), Ok(3));
    assert!(new.run(&["gc", "status"]).contains("is on"));

    // Moving again would have the cluster's newer objects swept.
    new.stop(Signal::TERM);
    new.lose_metadata();
    assert!(
        offline(&new, &["move", "--from-data-dir"], &old.data()).unwrap_err().contains("choose an empty one")
    );
}

#[test]
fn a_node_with_a_store_of_its_own_moves() {
    let store = tempfile::tempdir().unwrap();
    let place = store.path().to_str().unwrap();
    let (mut old, mut new) = (Wings::start_embedded(&["--store", place]), Wings::start());
    old.create_topic("t", 1, &[]);
    let records = fill(&old);
    old.stop(Signal::TERM);
    new.stop(Signal::TERM);
    std::fs::remove_dir_all(new.data().join("store")).unwrap();
    new.lose_metadata();
    offline(&new, &["move", "--from-store", place, "--from-data-dir"], &old.data()).unwrap();
    new.resume();
    assert!(new.client().read("t", 0, 0) == records);
}
