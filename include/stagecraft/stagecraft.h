// Stagecraft's public interface: load an interpreter, specialize it to a program, emit a
// WebAssembly module or C, and audit the receipt. c.h offers the same to other languages.
//
// No function here throws for bad input, prints or keeps state between calls. Source and Residual
// are immutable and cheap to copy, and any number of threads may use one at the same time.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace stagecraft {
inline namespace v1 {

/// Why a request was turned down. The fields describe the first fault; `text` shows all of them.
struct Error {
  std::string code{};  ///< Stable, such as "VariantBudgetExceeded".
  std::string message{};
  std::string file{};
  std::uint32_t line = 0;  ///< From 1, or 0 if the fault is not in a text.
  std::uint32_t column = 0;
  std::string remedy{};
  std::string text{};  ///< As `specialize` prints it.
};

/// Something that was taken, but may not be what was meant. Its `text` shows only itself.
using Warning = Error;

/// A value or an Error. Taking the one that is not there throws std::bad_variant_access.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value, std::vector<Warning> warnings = {})
      : state_(std::move(value)), warnings_(std::move(warnings)) {}
  Result(Error error, std::vector<Warning> warnings = {})
      : state_(std::move(error)), warnings_(std::move(warnings)) {}

  explicit operator bool() const { return state_.index() == 0; }
  const T& operator*() const& { return std::get<T>(state_); }
  T operator*() && { return std::get<T>(std::move(state_)); }
  const T* operator->() const { return &std::get<T>(state_); }
  const Error& error() const { return std::get<Error>(state_); }
  /// Those of this call, whether or not it failed.
  const std::vector<Warning>& warnings() const { return warnings_; }

 private:
  std::variant<T, Error> state_;
  std::vector<Warning> warnings_;
};

/// The value of one entry parameter.
struct StaticValue {
  enum class Form : std::uint8_t {
    Contents,   ///< Bytes as they are for a bytes parameter; else JSON or canonical value bytes.
    File,       ///< The path of a file with such contents.
    Literal,    ///< As typed after `--static NAME=`, where bytes may also be spelled in JSON.
    Canonical,  ///< Canonical value bytes, whatever the parameter's type.
  };

  std::string name{};  ///< The parameter's name, or its position from 0.
  std::string text{};
  Form form = Form::Contents;
};

struct BudgetValue {
  std::string field{};  ///< Such as "variants" or "b0.nodes".
  std::uint64_t value = 0;
};

/// What to specialize in a Wasm module. With an `entry`, `Settings::statics` name positions, and
/// are numbers if they are literals and otherwise the bytes behind a pointer.
struct WasmSettings {
  std::string entry{};        ///< An export. If empty, the module's start-up makes the requests.
  std::string export_name{};  ///< Of the new function, if not "main".
  std::string init{};         ///< The export that is the start-up, if not Wizer's.
  std::vector<std::string> folders{};  ///< That start-up may read, each "FOLDER" or "FOLDER::NAME".
  std::vector<std::string> variables{};  ///< That it sees, each "NAME=VALUE".
};

struct Settings {
  std::vector<StaticValue> statics{};  ///< Parameters that are not named stay dynamic.
  std::vector<BudgetValue> budgets{};  ///< Fields that are not named keep the policy's default.
  std::vector<std::string> pins{};     ///< Each "FUNCTION:VARIABLE", beside those of the source.
  WasmSettings wasm{};
  bool explain = false;  ///< Gives the residual its remarks.
  bool debug = false;  ///< What is emitted places its errors and its code in the source and guest.
};

struct ModuleSettings {
  bool exceptions = false;         ///< Typed errors are Wasm exceptions. Needs Wasm 3.0.
  std::uint32_t stack_budget = 0;  ///< In bytes; 0 is the default, which is safe on every engine.
  std::uint64_t fuel = 0;          ///< Loop iterations and calls per call of `main`; 0 is no limit.
  std::vector<std::string> disabled_passes{};
  std::string c_prefix{};  ///< Of the names in C. If there is one, a bundle binds that C too.
  bool simd = false;       ///< Loops over arrays may use Wasm's vector instructions.
  unsigned jobs = 0;       ///< Threads; 0 is one for each core. Any number gives the same bytes.
};

/// The texts that a residual can be written as.
enum class Format : std::uint8_t {
  C,  ///< Needs ModuleSettings::c_prefix, as does the next.
  CHeader,
  JavaScriptLoader,
  TypeScriptDeclarations,
  PythonLoader,
  Interface,  ///< The JSON with which a module describes itself.
  Wat,
  Flow,
  Dot,
  Report,  ///< The hashes, usage and sizes, as the JSON of `specialize --json`.
};

/// What `run` and `check` call, in the terms of their commands.
struct Calls {
  std::vector<std::string> arguments{};  ///< As `--arg`.
  std::vector<std::string> calls{};      ///< As `--call`.
  std::string input{};                   ///< The bytes that `getchar` reads.
  std::string engine = "eval";
};

struct Difference {
  std::string part{};  ///< Such as "static program" or "residual function main".
  std::string left{};
  std::string right{};
};

/// What an audit holds a bundle against, besides itself. Empty fields ask for nothing.
struct AuditSettings {
  std::vector<std::string> source_files{};  ///< Its program, a static value's file, or a parent.
  std::string module_file{};                ///< A deployed module.
  std::string expected_hash{};              ///< The bundle's SHA-256, in hex.
  std::vector<std::string> allowed_policies{};
  /// Its static values. If there are any, none may be left out that no source file stands for.
  std::vector<StaticValue> statics{};
  bool strict = false;   ///< An unchecked link counts as broken, unless it is pinned.
  std::string c_file{};  ///< A deployed file of C. Its header is checked if it lies beside it.
  bool prove = false;    ///< Also prove the module against the source. This runs Z3.
};

/// The first link of a bundle's chain that does not hold.
struct BrokenLink {
  std::string link{};  ///< Such as "file", "request", "residual" or "module".
  std::string message{};
  std::string expected{};  ///< What the bundle claims or the caller asked for, usually a hash.
  std::string found{};
};

/// A link that this release can neither confirm nor refute, such as an earlier emitter's module.
struct UncheckedLink {
  std::string link{};
  std::string message{};
  bool is_pinned = false;  ///< `expected_hash` vouches for it.
};

struct AuditReport {
  std::string hash{};  ///< Of the whole file, in hex.
  std::string policy{};
  std::uint32_t stages = 0;
  /// Whether emitting again gave the module.
  bool module_rederived = false;
  std::vector<std::string> notes{};
  std::optional<BrokenLink> broken{};
  std::vector<UncheckedLink> unchecked{};  ///< An audit passes with these, unless it is strict.
  std::string proof{};  ///< If one was made: "proved", "bounded", "unknown" or "refuted".

  bool passed() const { return !broken; }
};

/// A loaded program, with the policy that it will be specialized under.
class Source {
 public:
  struct State;
  explicit Source(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

/// A verified result of specialization. Hashes are lower-case hex.
class Residual {
 public:
  struct State;
  explicit Residual(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  const State& state() const { return *state_; }

  std::string policy() const;
  std::string request_hash() const;
  std::string residual_hash() const;
  std::vector<BudgetValue> usage() const;
  /// Whether no operation reads the guest program at run time. Not known before R1-S4.
  std::optional<bool> dispatch_erased() const;
  /// As readable Core.
  std::string text() const;
  std::vector<std::uint8_t> canonical_bytes() const;
  /// The lines of `--explain`, if Settings::explain asked for them.
  std::vector<std::string> remarks() const;
  /// What `emit` and `bundle` use if given none: those of a source that is a bundle, or else none.
  ModuleSettings module_settings() const;

 private:
  std::shared_ptr<const State> state_;
};

/// Reads any input of `specialize` but a task scope with static parameters. `policy` is one of
/// `policy_names`, or empty for the default.
Result<Source> load(const std::string& path, std::string_view policy = {});
/// The same from memory. `path` names the input in errors, and imports are found beside it.
Result<Source> load_contents(const std::string& path, std::string_view contents,
                             std::string_view policy = {});

Result<Residual> specialize(const Source& source, const Settings& settings = {});

/// The binary module.
Result<std::vector<std::uint8_t>> emit(const Residual& residual);
Result<std::vector<std::uint8_t>> emit(const Residual& residual, const ModuleSettings& settings);
/// The module of a source as it is, with the static values passed as constants.
Result<std::vector<std::uint8_t>> emit_unspecialized(const Source& source,
                                                     const Settings& settings = {},
                                                     const ModuleSettings& module = {});
Result<std::string> emit_text(const Residual& residual, Format format);
Result<std::string> emit_text(const Residual& residual, Format format,
                              const ModuleSettings& settings);
/// The bundle file, which holds that module and all that is needed to derive it again.
Result<std::vector<std::uint8_t>> bundle(const Residual& residual);
Result<std::vector<std::uint8_t>> bundle(const Residual& residual, const ModuleSettings& settings);

/// Derives everything in a bundle file again, trusting nothing that it stores.
AuditReport audit(std::span<const std::uint8_t> bundle, const AuditSettings& settings = {});

/// Why two bundles differ: their inputs first, then what follows from them.
Result<std::vector<Difference>> diff(std::span<const std::uint8_t> left,
                                     std::span<const std::uint8_t> right);

// These two start a process for any engine but "eval", and are not for a Wasm module.

/// The outcome of each call, as the JSON of `specialize run --json`. An error of the guest's is
/// one.
Result<std::vector<std::string>> run(const Residual& residual, const Calls& calls);
/// Runs a bundle's source, residual and module, on 100 random cases if there are no calls. Gives
/// the number that agreed, or the Error "CheckFailed".
Result<std::uint64_t> check(std::span<const std::uint8_t> bundle, const Calls& calls = {});

std::vector<std::string> policy_names();

/// Such as "0.1.0".
std::string_view version();

}  // namespace v1
}  // namespace stagecraft
