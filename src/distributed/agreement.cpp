#include "distributed/agreement.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "core/dims.hpp"
#include "core/fail.hpp"

namespace cotan::detail {
namespace {

/// What a rank is doing, as it tells the others.
struct Note {
  enum class Kind : std::uint64_t { call, failure, numeric_failure };
  Note() = default;
  Note(Kind note_kind, const std::string& message)
      : kind(note_kind), hash(std::hash<std::string>()(message) + static_cast<int>(kind)) {
    message.copy(words, sizeof words - 1);
  }

  Kind kind = Kind::call;
  std::uint64_t hash = 0;
  char words[1008] = {};
};

/// The last exception that all ranks of a communicator know of, which is not announced again.
struct Announced {
  std::exception_ptr exception;
  MPI_Comm comm = MPI_COMM_NULL;
};
thread_local Announced announced;

std::string message_of(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception that is no std::exception";
  }
}

[[noreturn]] void end_job(const std::string& cause, int status = 1) {
  std::cout.flush();
  std::cerr << text("cotan: rank ", mpi::rank(), " ends the job: ", cause, '\n') << std::flush;
  MPI_Abort(MPI_COMM_WORLD, status);
  std::_Exit(status);
}

/// A rank that has failed waits only so long, since the others may be waiting for it in a call on
/// another communicator, or in MPI calls of the user's own.
void await_or_end_job(MPI_Request& request, const Note& failure) {
  using Clock = std::chrono::steady_clock;
  constexpr double kDefaultSeconds = 30;
  const char* setting = std::getenv("COTAN_MPI_FAILURE_TIMEOUT");
  const double given = setting == nullptr ? 0 : std::strtod(setting, nullptr);
  const std::chrono::duration<double> patience(given > 0 ? given : kDefaultSeconds);
  for (const auto start = Clock::now(); Clock::now() - start < patience;) {
    int done = 0;
    require_success(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    if (done != 0) return;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  end_job(text(failure.words, "\n(the other ranks did not answer within ", patience.count(),
               " s, which COTAN_MPI_FAILURE_TIMEOUT sets)"));
}

/// Nothing if all notes are equal, and otherwise every rank's.
std::vector<Note> differing_notes(const Note& own, MPI_Comm comm) {
  // Signed, since some MPIs compare unsigned integers as signed.
  int64_t extremes[2] = {static_cast<int64_t>(own.hash), static_cast<int64_t>(~own.hash)};
  MPI_Request request = MPI_REQUEST_NULL;
  require_success(MPI_Iallreduce(MPI_IN_PLACE, extremes, 2, MPI_INT64_T, MPI_MAX, comm, &request));
  if (own.kind != Note::Kind::call) await_or_end_job(request, own);
  require_success(MPI_Wait(&request, MPI_STATUS_IGNORE));
  if (extremes[0] == ~extremes[1]) return {};
  std::vector<Note> notes(mpi::size(comm));
  require_success(
      MPI_Allgather(&own, sizeof own, MPI_BYTE, notes.data(), sizeof own, MPI_BYTE, comm));
  return notes;
}

/// The first failure that is not numeric, or else the first that is, or else the first difference.
[[noreturn]] void throw_for(const std::vector<Note>& notes) {
  const auto first = [&](const auto& matches) {
    return std::ranges::find_if(notes, matches) - notes.begin();
  };
  for (const Note::Kind kind : {Note::Kind::failure, Note::Kind::numeric_failure}) {
    const auto rank = first([&](const Note& note) { return note.kind == kind; });
    if (rank == length(notes)) continue;
    const std::string message = text("rank ", rank, " failed: ", notes[rank].words);
    if (kind == Note::Kind::failure) throw mpi::CommunicationError(message);
    throw NumericError(message);
  }
  const auto rank = first([&](const Note& note) { return note.hash != notes[0].hash; });
  fail<mpi::CommunicationError>(
      "the ranks must make the same calls, on trees of the same keys, shapes and dtypes, but\n"
      "  rank 0 is at ",
      notes[0].words, "\n  rank ", rank, " is at ", notes[rank].words);
}

[[noreturn]] void throw_announced(const std::vector<Note>& notes, MPI_Comm comm) {
  try {
    throw_for(notes);
  } catch (const Error&) {
    announced = {std::current_exception(), comm};
    throw;
  }
}

/// Within a handler: tells the other ranks of the exception, and throws it again.
[[noreturn]] void announce(Note::Kind kind, MPI_Comm comm) {
  const std::exception_ptr exception = std::current_exception();
  if (announced.exception != exception || announced.comm != comm) {
    const std::vector<Note> notes = differing_notes({kind, message_of(exception)}, comm);
    // An optimiser goes on after a NumericError, so that must reach all ranks or none.
    if (kind == Note::Kind::numeric_failure &&
        std::ranges::count(notes, Note::Kind::failure, &Note::kind) > 0)
      throw_announced(notes, comm);
    announced = {exception, comm};
  }
  throw;
}

void require_running() {
  int started = 0, ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (started == 0 || ended != 0)
    fail<mpi::CommunicationError>(
        "MPI is not running; call this inside mpi::run, or after MPI_Init");
}

int ask(int (*question)(MPI_Comm, int*), MPI_Comm comm) {
  require_running();
  if (comm == MPI_COMM_NULL) fail<mpi::CommunicationError>("the communicator is MPI_COMM_NULL");
  int answer = 0;
  require_success(question(comm, &answer));
  return answer;
}

}  // namespace

void require_success(int code) {
  if (code == MPI_SUCCESS) return;
  char message[MPI_MAX_ERROR_STRING] = {};
  int size = 0;
  MPI_Error_string(code, message, &size);
  fail<mpi::CommunicationError>("MPI reports: ", message);
}

void agree_on(const std::string& call, MPI_Comm comm) {
  const std::vector<Note> notes = differing_notes({Note::Kind::call, call}, comm);
  if (!notes.empty()) throw_announced(notes, comm);
}

void fail_together(FunctionRef<void()> work, MPI_Comm comm) {
  if (ask(MPI_Comm_test_inter, comm) != 0)
    fail<UnsupportedError>("cotan::mpi needs an intracommunicator; use MPI_Intercomm_merge");
  try {
    work();
  } catch (const NumericError&) {
    announce(Note::Kind::numeric_failure, comm);
  } catch (...) {
    announce(Note::Kind::failure, comm);
  }
}

}  // namespace cotan::detail

namespace cotan::mpi {

int rank(MPI_Comm comm) { return detail::ask(MPI_Comm_rank, comm); }
int size(MPI_Comm comm) { return detail::ask(MPI_Comm_size, comm); }

int run(int& argc, char**& argv, const std::function<int()>& body) {
  using namespace detail;
  int started = 0, threading = 0, status = 0;
  MPI_Initialized(&started);
  // cotan's own threads never call MPI, but the user's may, one at a time.
  if (started == 0)
    require_success(MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &threading));
  require_running();
  try {
    status = body();
    if (status == 0) {
      agree_on("the end of mpi::run", MPI_COMM_WORLD);
    } else if (const Note own(Note::Kind::failure, text("the program returned ", status));
               !differing_notes(own, MPI_COMM_WORLD).empty()) {
      end_job(own.words, status);
    }
  } catch (...) {
    end_job(message_of(std::current_exception()));
  }
  if (started == 0) MPI_Finalize();
  return status;
}

}  // namespace cotan::mpi
