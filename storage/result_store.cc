#include "storage/result_store.h"

#include "absl/strings/str_cat.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

std::string DeviceColumn(const v1::DeviceIdentity& device) {
  return absl::StrCat(device.model(), "|", device.compute_units(), "|", device.driver());
}

Blob BlobOf(const google::protobuf::Message& message) { return {message.SerializeAsString()}; }

// A statement whose first three values are a record's or a search's key, device and exact problem.
template <typename Message>
Sql OnSubject(const char* text, const Message& message) {
  return {text,
          {message.key(), DeviceColumn(message.device()),
           message.exact() ? message.problem() : std::string()}};
}

// A statement whose first four values are the record's primary key.
Sql OnRecord(const char* text, const v1::Record& record) {
  Sql sql = OnSubject(text, record);
  sql.values.emplace_back(record.finalists().empty() ? "" : record.finalists(0).routine_hash());
  return sql;
}

}  // namespace

template <typename Message>
absl::StatusOr<std::vector<Message>> ResultStore::ReadAll(const Sql& query) {
  RT_ASSIGN_OR_RETURN(const std::vector<Row> rows, database_->Read(query));
  std::vector<Message> messages(rows.size());
  for (size_t i = 0; i < rows.size(); i++) {
    if (!messages[i].ParseFromString(rows[i].front())) {
      return absl::DataLossError("the database holds a damaged " + messages[i].GetTypeName());
    }
  }
  return messages;
}

template <typename Message>
absl::StatusOr<std::optional<Message>> ResultStore::ReadOne(const Sql& query) {
  RT_ASSIGN_OR_RETURN(std::vector<Message> messages, ReadAll<Message>(query));
  if (messages.empty()) return std::nullopt;
  return std::move(messages.front());
}

absl::Status ResultStore::PutRecord(const v1::Record& record, const v1::Record* replaced) {
  std::vector<Sql> statements;
  if (replaced != nullptr) {
    statements.push_back(OnRecord(
        "DELETE FROM records WHERE (key, device, exact_problem, routine_hash) = ($1, $2, $3, $4)",
        *replaced));
  }
  statements.push_back(
      OnRecord("INSERT INTO records VALUES ($1, $2, $3, $4, $5) "
               "ON CONFLICT (key, device, exact_problem, routine_hash) DO UPDATE SET message = $5",
               record));
  statements.back().values.emplace_back(BlobOf(record));
  return database_->Write(statements);
}

absl::StatusOr<std::vector<v1::Record>> ResultStore::Records(const std::string& key) {
  return ReadAll<v1::Record>({"SELECT message FROM records WHERE key = $1", {key}});
}

absl::StatusOr<std::vector<v1::Record>> ResultStore::RecordPage(const v1::Record* after,
                                                                int limit) {
  Sql query = OnRecord(
      "SELECT message FROM records "
      "WHERE (key, device, exact_problem, routine_hash) > ($1, $2, $3, $4) "
      "ORDER BY key, device, exact_problem, routine_hash LIMIT $5",
      after != nullptr ? *after : v1::Record::default_instance());
  query.values.emplace_back(limit);
  return ReadAll<v1::Record>(query);
}

absl::StatusOr<std::vector<std::string>> ResultStore::RecordedKeys(const Identity& device,
                                                                   const std::string& prefix) {
  RT_ASSIGN_OR_RETURN(std::vector<Row> rows,
                      database_->Read({"SELECT DISTINCT key FROM records WHERE key >= $1 AND "
                                       "key < $2 AND device = $3 AND exact_problem = ''",
                                       {prefix, prefix + '\x7f', DeviceColumn(device)}}));
  std::vector<std::string> keys;
  keys.reserve(rows.size());
  for (Row& row : rows) {
    keys.push_back(std::move(row.front()));
  }
  return keys;
}

absl::Status ResultStore::PutTrial(const Identity& device, const std::string& key,
                                   const std::string& kernel_id, const v1::Trial& trial) {
  return database_->Write(
      {{"INSERT INTO trials VALUES ($1, $2, $3, $4, $5, $6) "
        "ON CONFLICT (key, device, problem, kernel_id, routine_hash) DO UPDATE SET message = $6",
        {key, DeviceColumn(device), trial.problem(), kernel_id, trial.routine_hash(),
         BlobOf(trial)}}});
}

absl::StatusOr<std::vector<v1::Trial>> ResultStore::Trials(const Identity& device,
                                                           const std::string& key) {
  return ReadAll<v1::Trial>(
      {"SELECT message FROM trials WHERE key = $1 AND device = $2", {key, DeviceColumn(device)}});
}

absl::Status ResultStore::SetRules(const Identity& device, const std::string& key,
                                   const std::map<std::string, v1::Rule>& rules) {
  std::vector<Sql> statements = {
      {"DELETE FROM rules WHERE key = $1 AND device = $2", {key, DeviceColumn(device)}}};
  for (const auto& [kernel_id, rule] : rules) {
    statements.push_back({"INSERT INTO rules VALUES ($1, $2, $3, $4)",
                          {key, DeviceColumn(device), kernel_id, BlobOf(rule)}});
  }
  return database_->Write(statements);
}

absl::StatusOr<std::vector<v1::Rule>> ResultStore::Rules(const Identity& device,
                                                         const std::string& key) {
  return ReadAll<v1::Rule>(
      {"SELECT message FROM rules WHERE key = $1 AND device = $2", {key, DeviceColumn(device)}});
}

absl::Status ResultStore::PutSearch(const v1::UnfinishedSearch& search) {
  Sql insert = OnSubject(
      "INSERT INTO searches VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (key, device, exact_problem) DO UPDATE SET message = $4",
      search);
  insert.values.emplace_back(BlobOf(search));
  return database_->Write({insert});
}

absl::Status ResultStore::DeleteSearch(const v1::UnfinishedSearch& search) {
  return database_->Write({OnSubject(
      "DELETE FROM searches WHERE (key, device, exact_problem) = ($1, $2, $3)", search)});
}

absl::StatusOr<std::vector<v1::UnfinishedSearch>> ResultStore::Searches(const Identity& device) {
  return ReadAll<v1::UnfinishedSearch>(
      {"SELECT message FROM searches WHERE device = $1", {DeviceColumn(device)}});
}

absl::Status ResultStore::PutVerdict(const Identity& device, const v1::Verdict& verdict) {
  return database_->Write(
      {{"INSERT INTO verdicts VALUES ($1, $2, $3) "
        "ON CONFLICT (device, variant) DO UPDATE SET message = $3",
        {DeviceColumn(device), verdict.variant(), BlobOf(verdict)}}});
}

absl::StatusOr<std::optional<v1::Verdict>> ResultStore::Verdict(const Identity& device,
                                                                const std::string& variant) {
  return ReadOne<v1::Verdict>({"SELECT message FROM verdicts WHERE device = $1 AND variant = $2",
                               {DeviceColumn(device), variant}});
}

absl::Status ResultStore::PutRoofline(const Identity& device, const v1::Roofline& roofline) {
  return database_->Write(
      {{"INSERT INTO rooflines VALUES ($1, $2) ON CONFLICT (device) DO UPDATE SET message = $2",
        {DeviceColumn(device), BlobOf(roofline)}}});
}

absl::StatusOr<std::optional<v1::Roofline>> ResultStore::Roofline(const Identity& device) {
  return ReadOne<v1::Roofline>(
      {"SELECT message FROM rooflines WHERE device = $1", {DeviceColumn(device)}});
}

absl::Status ResultStore::Forget(const Identity& device, const std::string& key,
                                 const std::vector<std::string>& variants) {
  std::vector<Sql> statements;
  for (const char* text : {"DELETE FROM records WHERE key = $1 AND device = $2",
                           "DELETE FROM trials WHERE key = $1 AND device = $2",
                           "DELETE FROM rules WHERE key = $1 AND device = $2",
                           "DELETE FROM searches WHERE key = $1 AND device = $2"}) {
    statements.push_back({text, {key, DeviceColumn(device)}});
  }
  for (const std::string& variant : variants) {
    statements.push_back({"DELETE FROM verdicts WHERE device = $1 AND variant = $2",
                          {DeviceColumn(device), variant}});
  }
  return database_->Write(statements);
}

}  // namespace rooftune
