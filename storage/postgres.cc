#include "storage/postgres.h"

#include <libpq-fe.h>
#include <poll.h>

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/synchronization/mutex.h"
#include "proto/status_macros.h"
#include "storage/migrations.h"

namespace rooftune {
namespace {

constexpr int kMaxSessions = 16;
constexpr Oid kByteaType = 17;
constexpr Oid kBigintType = 20;
constexpr Oid kTextType = 25;

// Not thread-safe.
class Session {
 public:
  absl::Status Connect(const std::string& url) {
    // The URL comes last, so that it overrides the others.
    const char* const names[] = {"connect_timeout", "tcp_user_timeout", "keepalives_idle", "dbname",
                                 nullptr};
    const char* const values[] = {"5", "20000", "10", url.c_str(), nullptr};
    link_.reset(PQconnectdbParams(names, values, /*expand_dbname=*/1), PQfinish);
    PQsetNoticeProcessor(
        link_.get(), [](void*, const char*) {}, nullptr);
    return PQstatus(link_.get()) == CONNECTION_OK ? absl::OkStatus() : LastError();
  }

  // A server has nothing to say to an idle session, unless it is ending it.
  bool usable() const {
    pollfd news = {.fd = PQsocket(link_.get()), .events = POLLIN};
    return PQtransactionStatus(link_.get()) == PQTRANS_IDLE && poll(&news, 1, 0) == 0;
  }

  absl::Status RunScript(const std::string& script) {
    return Rows(PQexec(link_.get(), script.c_str())).status();
  }

  absl::StatusOr<std::vector<Row>> Run(const Sql& sql) {
    std::vector<std::string> numbers(sql.values.size());
    std::vector<Oid> types;
    std::vector<const char*> data;
    std::vector<int> lengths;
    std::vector<int> is_binary;
    const auto add = [&](Oid type, const std::string& bytes) {
      types.push_back(type);
      data.push_back(bytes.c_str());
      lengths.push_back(static_cast<int>(bytes.size()));
      is_binary.push_back(type != kBigintType);
    };
    for (const auto& value : sql.values) {
      if (const auto* const number = std::get_if<int64_t>(&value)) {
        add(kBigintType, numbers[types.size()] = absl::StrCat(*number));
      } else if (const auto* const blob = std::get_if<Blob>(&value)) {
        add(kByteaType, blob->bytes);
      } else {
        add(kTextType, std::get<std::string>(value));
      }
    }
    return Rows(PQexecParams(link_.get(), sql.text, static_cast<int>(types.size()), types.data(),
                             data.data(), lengths.data(), is_binary.data(), /*resultFormat=*/1));
  }

 private:
  absl::Status LastError() const {
    const std::string message =
        absl::StrCat("PostgreSQL: ", absl::StripAsciiWhitespace(PQerrorMessage(link_.get())));
    return PQstatus(link_.get()) == CONNECTION_OK ? absl::InternalError(message)
                                                  : absl::UnavailableError(message);
  }

  absl::StatusOr<std::vector<Row>> Rows(PGresult* owned) const {
    const std::unique_ptr<PGresult, void (*)(PGresult*)> result(owned, PQclear);
    const ExecStatusType status = PQresultStatus(owned);
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) return LastError();
    std::vector<Row> rows(PQntuples(owned));
    for (int row = 0; row < std::ssize(rows); row++) {
      for (int column = 0; column < PQnfields(owned); column++) {
        rows[row].emplace_back(PQgetvalue(owned, row, column), PQgetlength(owned, row, column));
      }
    }
    return rows;
  }

  std::shared_ptr<PGconn> link_;
};

// Hubs that start together take turns, by a lock that is held until the commit.
absl::Status Migrate(Session& session) {
  RT_RETURN_IF_ERROR(
      session.RunScript("BEGIN; SELECT pg_advisory_xact_lock(7411); "
                        "CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)"));
  RT_ASSIGN_OR_RETURN(
      const std::vector<Row> done,
      session.Run({"SELECT CAST(coalesce(max(version), 0) AS TEXT) FROM migrations"}));
  size_t version = std::stoul(done.at(0).at(0));
  RT_RETURN_IF_ERROR(CheckSchemaVersion("the PostgreSQL database", version));
  for (; version < std::size(kMigrations); version++) {
    // Text must sort by its bytes, as in SQLite.
    const std::string script = absl::StrReplaceAll(
        kMigrations[version], {{" BLOB", " BYTEA"}, {" TEXT", " TEXT COLLATE \"C\""}});
    RT_RETURN_IF_ERROR(session.RunScript(
        absl::StrCat(script, "; INSERT INTO migrations VALUES (", version + 1, ")")));
  }
  return session.RunScript("COMMIT");
}

class PostgresDatabase final : public Database {
 public:
  explicit PostgresDatabase(std::string url) : url_(std::move(url)) {}

  // A session that `use` leaves in a transaction is closed, which rolls that back.
  template <typename Use>
  absl::Status WithSession(const Use& use) {
    Session session;
    {
      const absl::MutexLock lock(&mutex_, absl::Condition(this, &PostgresDatabase::HasRoom));
      in_use_++;
      if (!idle_.empty()) {
        session = idle_.back();
        idle_.pop_back();
      }
    }
    absl::Status status = session.usable() ? absl::OkStatus() : session.Connect(url_);
    if (status.ok()) status = use(session);
    const absl::MutexLock lock(&mutex_);
    in_use_--;
    if (status.ok()) idle_.push_back(session);
    return status;
  }

  absl::StatusOr<std::vector<Row>> Read(const Sql& query) override {
    absl::StatusOr<std::vector<Row>> rows;
    RT_RETURN_IF_ERROR(WithSession([&](Session& session) {
      rows = session.Run(query);
      return rows.status();
    }));
    return rows;
  }

  absl::Status Write(const std::vector<Sql>& statements) override {
    return WithSession([&](Session& session) {
      if (statements.size() == 1) return session.Run(statements[0]).status();
      RT_RETURN_IF_ERROR(session.RunScript("BEGIN ISOLATION LEVEL READ COMMITTED"));
      for (const Sql& statement : statements) {
        RT_RETURN_IF_ERROR(session.Run(statement).status());
      }
      return session.RunScript("COMMIT");
    });
  }

 private:
  bool HasRoom() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return in_use_ < kMaxSessions; }

  const std::string url_;

  absl::Mutex mutex_;
  int in_use_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<Session> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenPostgres(const std::string& url) {
  // libpq's own complaint about a malformed URL would repeat it.
  PQconninfoOption* const parsed = PQconninfoParse(url.c_str(), nullptr);
  if (parsed == nullptr) {
    return absl::InvalidArgumentError(
        "the store's URL is not postgresql://USER@HOST:PORT/DATABASE");
  }
  PQconninfoFree(parsed);
  auto database = std::make_unique<PostgresDatabase>(url);
  RT_RETURN_IF_ERROR(database->WithSession(Migrate));
  return database;
}

}  // namespace rooftune
