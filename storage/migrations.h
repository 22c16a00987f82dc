// The schema, as the steps that build it.
#ifndef ROOFTUNE_STORAGE_MIGRATIONS_H_
#define ROOFTUNE_STORAGE_MIGRATIONS_H_

namespace rooftune {

// Script i takes a database from version i to version i + 1. A released script never changes.
//
// Each row's `message` is a protobuf message, and the other columns only index it.
inline constexpr const char* kMigrations[] = {
    R"sql(
      CREATE TABLE records (
        key TEXT NOT NULL,
        device TEXT NOT NULL,
        exact_problem TEXT NOT NULL,  -- Empty for the record of the whole key.
        routine_hash TEXT NOT NULL,   -- The winner's.
        message BLOB NOT NULL,        -- A Record.
        PRIMARY KEY (key, device, exact_problem, routine_hash));
      CREATE TABLE trials (
        key TEXT NOT NULL,
        device TEXT NOT NULL,
        problem TEXT NOT NULL,
        kernel_id TEXT NOT NULL,
        routine_hash TEXT NOT NULL,
        message BLOB NOT NULL,        -- A Trial.
        PRIMARY KEY (key, device, problem, kernel_id, routine_hash));
      CREATE TABLE rules (
        key TEXT NOT NULL,
        device TEXT NOT NULL,
        kernel_id TEXT NOT NULL,
        message BLOB NOT NULL,        -- A Rule.
        PRIMARY KEY (key, device, kernel_id));
      CREATE TABLE searches (
        key TEXT NOT NULL,
        device TEXT NOT NULL,
        exact_problem TEXT NOT NULL,
        message BLOB NOT NULL,        -- An UnfinishedSearch.
        PRIMARY KEY (key, device, exact_problem));
      CREATE TABLE verdicts (
        device TEXT NOT NULL,
        variant TEXT NOT NULL,
        message BLOB NOT NULL,        -- A Verdict.
        PRIMARY KEY (device, variant));
      CREATE TABLE rooflines (
        device TEXT NOT NULL PRIMARY KEY,
        message BLOB NOT NULL);       -- A Roofline.
    )sql",
};

}  // namespace rooftune

#endif  // ROOFTUNE_STORAGE_MIGRATIONS_H_
